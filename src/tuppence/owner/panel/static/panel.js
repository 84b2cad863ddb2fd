// The pages work without this. It applies a choice at once, and keeps the feed of turns fresh.
const POLL = 2000; // ms
const one = (selector, page = document) => page.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];

for (const select of all("select")) {
  select.onchange = () => {
    select.form.action = "#" + select.id; // So that it has the focus on the next page too.
    select.form.submit();
  };
}

// After Back, the page shows what it did before: its own choices, and the cards that were open.
const rememberOpenCards = () => history.replaceState(all("details[id][open]").map((card) => card.id), "");
let shown = one("main").innerHTML;
for (const card of all("details")) card.open = history.state?.includes(card.id);
addEventListener("toggle", rememberOpenCards, true);
onpageshow = () => all("option").forEach((option) => (option.selected = option.defaultSelected));

// New turns come in by themselves only while nobody is reading. Otherwise a link offers them.
const isReading = () => scrollY || one("main :hover, main :focus, [open]") || !getSelection().isCollapsed;

async function refresh() {
  const page = new DOMParser().parseFromString(await (await fetch("")).text(), "text/html");
  one("#notices").replaceWith(one("#notices", page));
  const latest = one(".turns main", page).innerHTML; // It fails if a problem is shown instead.
  if (latest === shown) return;
  if (isReading()) one("#news").hidden = false;
  else one("main").innerHTML = shown = latest;
}

async function follow(pulse, watching) {
  if (!document.hidden) pulse.textContent = await refresh().then(() => watching, () => pulse.dataset.lost);
  setTimeout(follow, POLL, pulse, watching);
}

for (const pulse of all("#pulse")) setTimeout(follow, POLL, pulse, pulse.textContent);
