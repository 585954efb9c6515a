
// Copy tables, and save figures as they are displayed. Files are built in memory, because browsers
// ignore the `download` attribute of a link on a file: page.
const PNG_SCALE = 3, MAX_CANVAS_PIXELS = 16e6; // 300 dpi, within the canvas limit of iOS
const FEEDBACK_DURATION = 2000; // milliseconds
const CELL_RULE = "1px solid #000";

// Return the text of `cell`, with an ASCII minus in a number so that spreadsheets parse it.
function getCellText(cell) {
  const text = cell.textContent.replace(/\s+/g, " ");
  return /^−[\d.,]+%?$/.test(text) ? text.replace("−", "-") : text;
}

function isTextCell(cell) {
  return cell.tagName === "TH" || cell.classList.contains("text");
}

function formatTsv(table) {
  // The apostrophe stops a spreadsheet from evaluating a label as a formula.
  const formatCell = cell => (isTextCell(cell) && /^\s*[=+\-@"]/.test(cell.textContent) ? "'" : "") + getCellText(cell);
  return [...table.rows].map(row => [...row.cells].map(formatCell).join("\t")).join("\n");
}

function formatHtml(exhibit) {
  const table = document.createElement("table"), sourceRows = [...exhibit.querySelector("table").rows];
  table.style.borderCollapse = "collapse";
  for (const [rowIndex, sourceRow] of sourceRows.entries()) {
    const row = table.insertRow();
    for (const sourceCell of sourceRow.cells) {
      const cell = Object.assign(row.insertCell(), { textContent: getCellText(sourceCell) });
      const declarations = [
        `padding: 2px 8px; text-align: ${sourceCell.classList.contains("text") ? "left" : "right"}`,
        sourceCell.querySelector("strong") && "font-weight: bold",
        rowIndex === 0 && `border-top: ${CELL_RULE}`,
        [0, sourceRows.length - 1].includes(rowIndex) && `border-bottom: ${CELL_RULE}`,
        isTextCell(sourceCell) && String.raw`mso-number-format: '\@'`, // Excel's Text format
      ];
      cell.setAttribute("style", declarations.filter(Boolean).join("; "));
    }
  }
  const formatParagraph = selector => Object.assign(document.createElement("p"), { textContent: exhibit.querySelector(selector)?.textContent }).outerHTML;
  return `<meta charset="utf-8">${formatParagraph(".caption")}${table.outerHTML}${formatParagraph(".note")}`;
}

async function copyTable(exhibit, button) {
  const table = exhibit.querySelector("table");
  try {
    const contents = { "text/plain": formatTsv(table), "text/html": formatHtml(exhibit) };
    const blobs = Object.entries(contents).map(([type, content]) => [type, new Blob([content], { type })]);
    await navigator.clipboard.write([new ClipboardItem(Object.fromEntries(blobs))]);
    button.textContent = "Copied";
  } catch {
    // A page served over plain HTTP has no clipboard access.
    getSelection().selectAllChildren(table);
    button.textContent = "Selected: press Ctrl+C";
  }
  setTimeout(() => { button.textContent = "Copy"; }, FEEDBACK_DURATION);
}

// Return the SVG data URL, the size in pixels and the file name stem of the displayed view of `figure`.
function getFigureView(figure) {
  const svg = figure.querySelector(".plot svg"), element = svg ?? figure.querySelector("img");
  return {
    url: svg ? `data:image/svg+xml;charset=utf-8,${encodeURIComponent(new XMLSerializer().serializeToString(svg))}` : element.src,
    size: ["width", "height"].map(name => Number(element.getAttribute(name))),
    stem: svg?.dataset.fileStem ?? figure.id.replace("figure-", ""),
  };
}

function saveFile(url, fileName) {
  Object.assign(document.createElement("a"), { href: url, download: fileName }).click();
}

async function savePng({ url, size: [width, height], stem }) {
  const image = Object.assign(new Image(), { src: url }), scale = Math.min(PNG_SCALE, Math.sqrt(MAX_CANVAS_PIXELS / (width * height)));
  await image.decode();
  const canvas = Object.assign(document.createElement("canvas"), { width: scale * width, height: scale * height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob(blob => saveFile(URL.createObjectURL(blob), `${stem}.png`));
}

for (const exhibit of document.querySelectorAll(".table")) {
  exhibit.querySelector(".downloads").prepend(createButton("Copy", button => copyTable(exhibit, button)));
}

for (const figure of document.querySelectorAll("figure")) {
  const svgLink = figure.querySelector(".downloads a[href$='.svg']");
  svgLink.before(createButton("PNG", () => savePng(getFigureView(figure))));
  svgLink.addEventListener("click", event => {
    const { url, stem } = getFigureView(figure);
    event.preventDefault();
    saveFile(url, `${stem}.svg`);
  });
}
