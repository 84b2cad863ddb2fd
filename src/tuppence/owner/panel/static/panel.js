// The pages work without this. It applies a choice at once, and keeps the feed of turns fresh.
const POLL = 2000; // ms
const element = (selector) => document.querySelector(selector);

async function fetchPage(address, signal) {
  const response = await fetch(address, { signal });
  if (!response.ok) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

function swap(page, selectors) {
  for (const selector of selectors) element(selector).replaceWith(page.querySelector(selector));
  shownFeed = element("#feed")?.innerHTML;
}

// A choice replaces all but the selectors, so that they keep the focus and the arrow keys go on working.
const choice = element("#choice");
let shownAddress = new URL(performance.getEntriesByType("navigation")[0].name).search;
let loading;

choice?.addEventListener("change", async () => {
  const address = `${location.pathname}?${new URLSearchParams(new FormData(choice))}`;
  loading?.abort();
  const { signal } = (loading = new AbortController());
  try {
    swap(await fetchPage(address, signal), ["nav", "#notices", "main"]);
    history.pushState(null, "", address);
    shownAddress = location.search;
  } catch {
    if (!signal.aborted) location.assign(address); // That page says what is wrong.
  }
});
const showTheAddress = () => location.search !== shownAddress && location.reload();
addEventListener("popstate", showTheAddress);
showTheAddress(); // Back may have been pressed again while this page was loading.

// New turns come in by themselves only while nobody is reading. Otherwise a button offers them.
let shownFeed = element("#feed")?.innerHTML;

function isReading() {
  const isBusy = element("#feed:hover, #feed:focus-within, #feed details[open]");
  return scrollY > 0 || isBusy || !getSelection().isCollapsed;
}

async function refresh() {
  const address = location.href;
  const page = await fetchPage(address);
  if (address !== location.href || page.querySelector("#feed").innerHTML === shownFeed) return;
  if (isReading() && !element("#feed .empty")) element("#news").hidden = false;
  else swap(page, ["#notices", "#news", "#feed"]);
}

async function follow() {
  const pulse = element("#pulse");
  if (pulse && !document.hidden) {
    const reached = await refresh().then(() => true, () => false);
    const words = reached ? pulse.dataset.watching : pulse.dataset.lost;
    if (pulse.textContent !== words) pulse.textContent = words;
    pulse.classList.toggle("lost", !reached);
  }
  setTimeout(follow, POLL);
}

addEventListener("click", ({ target }) => {
  if (target.id !== "news") return;
  scrollTo(0, 0);
  location.reload();
});
if (element("#feed")) setTimeout(follow, POLL);
