// Render the interactive biplot from its BiplotSpec (see figures/biplot_spec.py), at the container's width.
// User text is inserted only as text nodes, never as markup. The SVG has its own legend, font and background,
// so that export.js can save it as it is.
const FONT_SIZE = 12, LINE_HEIGHT = 14, MIN_SVG_WIDTH = 240, MAX_SVG_WIDTH = 800, LEFT_MARGIN = 50; // pixels
const FONT_FAMILY = "Arial, Helvetica, sans-serif";
const TEXT_COLOUR = "#1d232a", MUTED_COLOUR = "#56606b", GRID_COLOUR = "#d5dae0";
const MAX_LABEL_FRACTION = 0.45; // of the plot's width; if any label is wider, all arrows are numbered
const TEXT_HALO = { stroke: "#fff", "stroke-width": 3, "stroke-linejoin": "round", "paint-order": "stroke" };

function createElement(name, attributes = {}, ...children) {
  const isSvg = !["div", "p", "span", "label", "select", "option"].includes(name);
  const node = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...children);
  return node;
}

function createSelect(name, caption, options, selectedIndex) {
  const select = createElement("select", { name }, ...options.map(option => createElement("option", {}, option)));
  select.selectedIndex = selectedIndex;
  return [createElement("label", {}, caption, select), select];
}

const canvasContext = document.createElement("canvas").getContext("2d");
canvasContext.font = `${FONT_SIZE}px ${FONT_FAMILY}`;

function measureTextWidth(text) {
  return canvasContext.measureText(text).width;
}

// Break `text` into lines of at most `maxWidth` pixels, inside a word only if that word is wider.
function wrapText(text, maxWidth) {
  const lines = [""];
  for (const token of text.split(/(?<=\s)/).flatMap(word => measureTextWidth(word) > maxWidth ? [...word] : word)) {
    if (lines.at(-1) && measureTextWidth(lines.at(-1) + token.trimEnd()) > maxWidth) lines.push("");
    lines[lines.length - 1] += token;
  }
  return lines;
}

// `y` is the middle of the first line.
function renderLines(lines, x, y, attributes = {}) {
  return createElement("text", attributes, ...lines.map((line, index) => createElement("tspan", { x, y: y + 4 + index * LINE_HEIGHT }, line)));
}

// Lay out `entries` in rows from `top`, each after a dot of its colour if it has one. Return the nodes and the bottom edge.
function renderLegend(entries, top, width) {
  let x = 4, y = top, bottom = top;
  const nodes = entries.flatMap(({ text, colour }) => {
    const indent = colour ? 14 : 0, lines = wrapText(text, width - 8 - indent), entryWidth = indent + Math.max(...lines.map(measureTextWidth));
    if (x > 4 && x + entryWidth > width - 4) [x, y] = [4, bottom];
    const entryNodes = [renderLines(lines, x + indent, y + 9, { class: "legend" })];
    if (colour) entryNodes.push(createElement("circle", { cx: x + 5, cy: y + 9, r: 5, fill: colour }));
    x += entryWidth + 16;
    bottom = Math.max(bottom, y + lines.length * LINE_HEIGHT + 4);
    return entryNodes;
  });
  return [nodes, bottom];
}

// Return the box for `lines` near [x, y] with the least cost: free first, then near, then away from the origin and the arrows.
function findLabelBox([x, y], lines, viewport, labels) {
  const halfSize = [Math.max(...lines.map(measureTextWidth)) / 2 + 4, lines.length * LINE_HEIGHT / 2 + 1];
  const outwardAngle = Math.atan2(y - viewport.origin[1], x - viewport.origin[0]);
  let best = { cost: Infinity };
  for (const distance of [4, 12, 22, 36, 52, 72, 100]) {
    for (let angleStep = -7; angleStep <= 8; angleStep++) {
      const direction = [Math.cos, Math.sin].map(project => project(outwardAngle + angleStep * Math.PI / 8));
      const toPerimeter = 1 / Math.max(...direction.map(Math.abs));
      const centre = [x, y].map((value, axis) => value + direction[axis] * (distance + toPerimeter * halfSize[axis]));
      const isOverlapping = (point, margin = [0, 0]) => [0, 1].every(axis => Math.abs(centre[axis] - point[axis]) < halfSize[axis] + margin[axis]);
      const isOutside = [0, 1].some(axis => Math.abs(centre[axis] - viewport.centre[axis]) + halfSize[axis] > viewport.size[axis] / 2 + 4);
      const collisionCount = isOutside + labels.boxes.filter(box => isOverlapping(box.centre, box.halfSize)).length;
      const getGap = point => Math.hypot(...[0, 1].map(axis => Math.max(Math.abs(centre[axis] - point[axis]) - halfSize[axis], 0)));
      const isAmbiguous = labels.tips.some(tip => getGap(tip) < getGap([x, y]) - 1);
      const cost = 1e4 * collisionCount + 30 * isAmbiguous + distance + 10 * Math.abs(angleStep) + 12 * labels.obstacles.filter(point => isOverlapping(point)).length;
      if (cost < best.cost) best = { centre, halfSize, distance, cost, isFree: !collisionCount };
    }
  }
  return best;
}

// Label `point` with `text`, or with a number and an entry in `labels.key` if the text does not fit.
function renderLabel(text, point, viewport, labels, isNumbered = false) {
  let lines = text.split("\n"), box = isNumbered ? null : findLabelBox(point, lines, viewport, labels);
  if (!box?.isFree) {
    labels.key.push({ text: `${labels.key.length + 1}. ${lines.join(" ")}` });
    lines = [String(labels.key.length)];
    box = findLabelBox(point, lines, viewport, labels);
  }
  labels.boxes.push(box);
  const [x, y] = box.centre;
  const side = x > point[0] ? -1 : 1; // lines are aligned on the edge that faces the point
  const nodes = [renderLines(lines, x + side * (box.halfSize[0] - 4), y - (lines.length - 1) * LINE_HEIGHT / 2, { "text-anchor": side < 0 ? "start" : "end", fill: "currentColor", ...TEXT_HALO })];
  if (box.distance > 4) {
    const [x2, y2] = [0, 1].map(axis => Math.max(box.centre[axis] - box.halfSize[axis], Math.min(box.centre[axis] + box.halfSize[axis], point[axis])));
    nodes.push(createElement("line", { x1: point[0], y1: point[1], x2, y2, stroke: MUTED_COLOUR, "stroke-width": 0.7 }));
  }
  return nodes;
}

// Return the mapping from scores to pixels. Both axes have the same scale, so that the angles between arrows are true.
function createViewport(axes, top, width) {
  const height = Math.min(width, 560), left = LEFT_MARGIN + LINE_HEIGHT * (wrapText(axes[1].title, height).length - 1);
  const size = [width - left - 8, height], centre = [left + size[0] / 2, top + height / 2];
  const scale = Math.min(...axes.map(({ limits: [low, high] }, axis) => size[axis] / (high - low)));
  const [middleX, middleY] = axes.map(({ limits: [low, high], upper_margin_share }, axis) => (low + high) / 2 + (upper_margin_share - 0.5) * (size[axis] / scale - high + low));
  const toPixels = ([x, y]) => [centre[0] + scale * (x - middleX), centre[1] - scale * (y - middleY)].map(value => Math.round(10 * value) / 10);
  return { left, top, bottom: top + height, size, centre, scale, toPixels, origin: toPixels([0, 0]) };
}

// Return the nodes and their bottom edge.
function renderAxes(axes, viewport) {
  const { left, top, bottom, size, centre, origin } = viewport, [xLines, yLines] = axes.map((axis, index) => wrapText(axis.title, size[index]));
  const nodes = [
    createElement("path", { d: `M${left} ${origin[1]}h${size[0]}M${origin[0]} ${top}v${size[1]}`, stroke: GRID_COLOUR }),
    createElement("path", { d: `M${left} ${top}v${size[1]}h${size[0]}`, stroke: MUTED_COLOUR, fill: "none" }),
    renderLines(xLines, centre[0], bottom + 32, { "text-anchor": "middle", class: "axis" }),
    renderLines(yLines, 0, 0, { transform: `translate(8 ${centre[1]}) rotate(-90)`, "text-anchor": "middle", class: "axis" }),
  ];
  const step = [0.5, 1, 2, 5].find(candidate => candidate * viewport.scale > 45) ?? 10;
  for (let tick = -20 * step; tick <= 20 * step; tick += step) {
    const [x, y] = viewport.toPixels([tick, tick]), lines = [String(tick).replace("-", "−")];
    if (x >= left && x <= left + size[0]) nodes.push(renderLines(lines, x, bottom + 12, { "text-anchor": "middle", fill: MUTED_COLOUR }));
    if (y >= top && y <= bottom) nodes.push(renderLines(lines, left - 5, y, { "text-anchor": "end", fill: MUTED_COLOUR }));
  }
  return [nodes, bottom + 30 + xLines.length * LINE_HEIGHT];
}

function renderRespondents(spec, pair, viewport, selectedGroup) {
  const contours = spec.contours.filter(contour => pair.every(index => contour.pair.includes(index))).map(contour => createElement("polygon", {
    class: "contour", points: contour.vertices.map(vertex => viewport.toPixels(contour.pair[0] === pair[0] ? vertex : vertex.toReversed())).join(" "),
    fill: spec.contour_colour, "fill-opacity": spec.contour_opacity, stroke: spec.contour_colour, "stroke-opacity": 0.35, "stroke-width": 0.7,
  }));
  const radius = spec.points.length > 500 ? 1.2 + viewport.size[0] / 600 : 3;
  const dots = spec.points.map((scores, rowIndex) => {
    const [cx, cy] = viewport.toPixels(pair.map(index => scores[index])), group = spec.groups[spec.point_groups[rowIndex]];
    const opacity = !selectedGroup ? 0.6 : group === selectedGroup ? 0.9 : 0.08;
    return createElement("circle", { class: "respondent", cx, cy, r: radius.toFixed(1), fill: group?.colour ?? MUTED_COLOUR, "fill-opacity": opacity });
  });
  return [...contours, ...dots];
}

function renderEllipse(group, [i, j], spec, viewport) {
  // [[a, 0], [b, c]] is the Cholesky factor of the 2 × 2 covariance matrix.
  const a = Math.sqrt(Math.max(group.covariance[i][i], 1e-12)), b = group.covariance[i][j] / a;
  const c = Math.sqrt(Math.max(group.covariance[j][j] - b * b, 0));
  const points = Array.from({ length: 60 }, (_, step) => {
    const angle = step * Math.PI / 30, u = spec.ellipse_radius * Math.cos(angle), v = spec.ellipse_radius * Math.sin(angle);
    return viewport.toPixels([group.mean[i] + a * u, group.mean[j] + b * u + c * v]);
  });
  return createElement("polygon", { points: points.join(" "), fill: "currentColor", stroke: "currentColor" });
}

function renderGroups(spec, pair, viewport, selectedGroup, labels) {
  const getDistance = group => Math.hypot(...pair.map(index => group.mean[index]));
  const outermostGroups = spec.has_legend ? [] : spec.groups.toSorted((a, b) => getDistance(b) - getDistance(a)).slice(0, spec.max_labelled_groups);
  return spec.groups.map(group => {
    const [cx, cy] = viewport.toPixels(pair.map(index => group.mean[index])), isSelected = group === selectedGroup, isDimmed = selectedGroup && !isSelected;
    const node = createElement(
      "g", { class: isDimmed ? "group dimmed" : "group", opacity: isDimmed ? 0.12 : 1, color: group.colour, "fill-opacity": isSelected ? 0.15 : 0 },
      createElement("title", {}, group.name),
    );
    if (isSelected || (spec.has_legend && !selectedGroup && !spec.points.length)) node.append(renderEllipse(group, pair, spec, viewport));
    const isLabelled = isSelected || (!selectedGroup && outermostGroups.includes(group));
    const labelNodes = isLabelled ? renderLabel(group.name, [cx, cy], viewport, labels) : [];
    const marker = createElement("circle", { cx, cy, r: spec.has_legend || isSelected ? 7 : 4, fill: "currentColor", stroke: TEXT_COLOUR });
    node.append(createElement("g", { "fill-opacity": 1 }, marker, createElement("g", { color: "#005a8c" }, ...labelNodes)));
    return node;
  });
}

function renderArrows(spec, pair, viewport, labels, setDescription) {
  const getLength = item => Math.hypot(...pair.map(index => item.loadings[index]));
  const getPoint = (item, fraction = 1) => viewport.toPixels(pair.map(index => fraction * spec.arrow_scale * item.loadings[index]));
  const sortedItems = spec.items.toSorted((a, b) => b.is_supplementary - a.is_supplementary || getLength(b) - getLength(a));
  const labelledItems = sortedItems.slice(0, spec.max_labelled_arrows);
  const isNumbered = labelledItems.some(item => item.label.split("\n").some(line => measureTextWidth(line) > MAX_LABEL_FRACTION * viewport.size[0]));
  labels.tips = labelledItems.map(item => getPoint(item));
  labels.boxes.push(...labels.tips.map(centre => ({ centre, halfSize: [1, 1] })));
  labels.obstacles.push(...labelledItems.flatMap(item => [0.3, 0.5, 0.7, 0.9].map(fraction => getPoint(item, fraction))));
  return sortedItems.map((item, rank) => {
    const [x, y] = getPoint(item), isLabelled = rank < spec.max_labelled_arrows, linePath = `M${viewport.origin}L${x} ${y}`;
    const degrees = Math.atan2(y - viewport.origin[1], x - viewport.origin[0]) * 180 / Math.PI;
    const loadingLabels = pair.map(index => `${spec.components[index].name} ${item.loadings[index].toFixed(2).replace("0.", ".").replace("-", "−")}`);
    const description = `${item.description} (${loadingLabels.join(", ")})`;
    const color = item.is_supplementary ? spec.supplementary_colour : isLabelled ? TEXT_COLOUR : "#9aa3ad";
    const node = createElement(
      "g", { class: "item", tabindex: 0, role: "img", "aria-label": description, color },
      createElement("path", { d: linePath, stroke: "#fff", "stroke-opacity": 0, "stroke-width": 9 }),
      createElement("path", { d: linePath, stroke: "currentColor", "stroke-dasharray": item.is_supplementary ? "5 3" : "none" }),
      createElement("path", { d: "M1 0l-8 -3v6z", fill: "currentColor", transform: `translate(${x} ${y}) rotate(${degrees})` }),
      ...(isLabelled ? renderLabel(item.label, [x, y], viewport, labels, isNumbered) : []),
    );
    for (const eventType of ["pointerenter", "focus"]) node.addEventListener(eventType, () => setDescription(description));
    return node;
  });
}

function renderBiplot(spec, pair, selectedGroup, width, setDescription) {
  const axes = pair.map(index => spec.components[index]);
  const legendEntries = spec.has_legend ? [{ text: spec.legend_title }, ...spec.groups.map(group => ({ text: group.name, colour: group.colour }))] : [];
  const [legendNodes, legendBottom] = renderLegend(legendEntries, 4, width), viewport = createViewport(axes, legendBottom + 6, width);
  const means = spec.groups.map(group => viewport.toPixels(pair.map(index => group.mean[index])));
  const labels = { boxes: [], tips: [], obstacles: [...means, ...means], key: [] };
  const arrowNodes = renderArrows(spec, pair, viewport, labels, setDescription), groupNodes = renderGroups(spec, pair, viewport, selectedGroup, labels);
  const [axisNodes, axisBottom] = renderAxes(axes, viewport), hasContours = spec.contours.some(contour => pair.every(index => contour.pair.includes(index)));
  const notes = [spec.contours.length && !hasContours && "No contours were computed for this pair.", spec.watermark].filter(Boolean);
  const [keyNodes, height] = renderLegend([...labels.key, ...notes.map(text => ({ text }))], axisBottom + 4, width);
  return createElement(
    "svg",
    {
      width, height, viewBox: `0 0 ${width} ${height}`, "font-size": FONT_SIZE, "font-family": FONT_FAMILY, fill: TEXT_COLOUR, role: "group",
      "aria-label": `Biplot of ${axes[0].name} and ${axes[1].name}`, "data-file-stem": `biplot-${axes[0].name}-${axes[1].name}`,
    },
    createElement("rect", { width, height, fill: "#fff" }),
    ...renderRespondents(spec, pair, viewport, selectedGroup), ...axisNodes, ...arrowNodes, ...groupNodes, ...legendNodes, ...keyNodes,
  );
}

function initializeBiplot(figure) {
  const spec = JSON.parse(figure.dataset.biplotSpec), componentLabels = spec.components.map(component => component.label);
  const [xControl, xSelect] = createSelect("x-axis", "X axis", componentLabels, spec.pair[0]);
  const [yControl, ySelect] = createSelect("y-axis", "Y axis", componentLabels, spec.pair[1]);
  const [groupControl, groupSelect] = createSelect("group", "Group", ["All", ...spec.groups.map(group => group.name)], 0);
  const controls = createElement("div", { class: "controls" }, xControl, yControl, ...(spec.groups.length ? [groupControl] : []));
  const plot = createElement("div", { class: "plot" }), description = createElement("p", { class: "item-description", "aria-live": "polite" }, spec.hint);
  const container = createElement("div", { class: "interactive" }, controls, plot, description);
  let pair = spec.pair, width = 0;

  function renderPlot() {
    plot.replaceChildren(renderBiplot(spec, pair, spec.groups[groupSelect.selectedIndex - 1], width, text => { description.textContent = text; }));
  }

  controls.addEventListener("change", event => {
    // Selecting the component that is on the other axis swaps the axes.
    if (xSelect.selectedIndex === ySelect.selectedIndex) {
      if (event.target === xSelect) ySelect.selectedIndex = pair[0]; else xSelect.selectedIndex = pair[1];
    }
    pair = [xSelect.selectedIndex, ySelect.selectedIndex];
    description.textContent = spec.hint;
    renderPlot();
  });
  figure.prepend(container);
  figure.querySelector(".image").hidden = true;
  const resizePlot = () => {
    // The container has no width while it is in a closed fold.
    const availableWidth = Math.max(MIN_SVG_WIDTH, Math.min(MAX_SVG_WIDTH, document.querySelector("section").clientWidth));
    if (availableWidth !== width) { width = availableWidth; renderPlot(); }
  };
  resizePlot();
  addEventListener("resize", resizePlot);
}

document.querySelectorAll("figure[data-biplot-spec]").forEach(initializeBiplot);
