// Shows one page at a time, by the address after #.
import "./aim.js";
import "./framing.js";
import "./ground.js";
import "./health.js";
import "./masks.js";
import "./operate.js";
import "./places.js";
import "./rigs.js";

function showPage() {
  const pages = [...document.querySelectorAll("[data-page]")];
  const shown = pages.find((page) => `#${page.dataset.page}` === location.hash) ?? pages[0];
  for (const page of pages) page.hidden = page !== shown;
  for (const link of document.querySelectorAll("nav a"))
    link.setAttribute("aria-current", link.hash === `#${shown.dataset.page}`);
}

addEventListener("hashchange", showPage);
showPage();
