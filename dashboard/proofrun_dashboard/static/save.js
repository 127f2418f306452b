// On a page opened from disk, a browser ignores `download` and may not read other files. It may still run a script, so
// each file to save has a packed copy beside it, which calls receiveFile.
"use strict";

async function receiveFile(packed) {
  const name = document.currentScript.dataset.name;
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const file = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).blob();
  const href = URL.createObjectURL(new Blob([file], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[download]");
  if (link?.protocol !== "file:") return;
  event.preventDefault();
  const script = Object.assign(document.createElement("script"), { src: `${link.href}.js` });
  script.dataset.name = link.download || link.pathname.split("/").pop();
  script.onerror = () => location.assign(link.href);
  document.head.append(script);
});
