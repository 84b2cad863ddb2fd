// The pages work without this. It applies a choice at once, and keeps the feed of turns fresh.
document.querySelector("form")?.addEventListener("change", (event) => event.currentTarget.submit());

const pulse = document.getElementById("pulse");
let shown = document.getElementById("feed")?.innerHTML;

async function refresh() {
  const response = await fetch(location.href);
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("feed");
  if (fresh.innerHTML === shown || !getSelection().isCollapsed) return;
  shown = fresh.innerHTML;
  for (const { id } of document.querySelectorAll("details[open]")) fresh.querySelector(`#${id}`)?.toggleAttribute("open");
  document.getElementById("feed").replaceWith(fresh);
}

async function follow() {
  const reached = document.hidden || (await refresh().then(() => true, () => false));
  pulse.textContent = reached ? "Live" : "Not connected. If the panel was restarted, open its new link.";
  pulse.classList.toggle("lost", !reached);
  setTimeout(follow, 2000);
}

if (pulse) setTimeout(follow, 2000);
