const byId = (id) => document.getElementById(id);
const chosen = () => byId(`${byId("form").value}-${byId("dialect").value}`);

function show() {
  for (const query of document.querySelectorAll("#sql pre")) query.hidden = query !== chosen();
  byId("copied").textContent = "";
}

async function copy() {
  try {
    await navigator.clipboard.writeText(chosen().textContent);
    byId("copied").textContent = "Copied.";
  } catch {
    // A page inside a frame, as in a notebook, may not use the clipboard.
    getSelection().selectAllChildren(chosen());
    byId("copied").textContent = "Selected: press Ctrl+C.";
  }
}

if (byId("copy")) {
  byId("form").onchange = byId("dialect").onchange = window.onpageshow = show;
  byId("copy").onclick = copy;
}

// Paper cannot be unfolded.
window.onbeforeprint = () => {
  const folded = document.querySelectorAll("details:not([open])");
  for (const part of folded) part.open = true;
  window.onafterprint = () => folded.forEach((part) => (part.open = false));
};
