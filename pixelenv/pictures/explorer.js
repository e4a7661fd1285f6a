// Both panes draw from one view: the image's point at their middle, and a zoom.
const $ = id => document.getElementById(id);
const episode = JSON.parse($("episode").textContent);
const { width, height, maps } = episode;
const panes = [$("image"), $("map")];
const view = { x: width / 2, y: height / 2, zoom: 1 };
const CAPTIONS = {
  actions: "The action that each pixel took.",
  entropy: "How unsure the policy was, in nats.",
  value: "The return that the policy expected from here on, in its training units.",
  reward: "The fall in error. Purple: it fell. Orange: it rose.",
  regret: "What the best action would have earned, less what the chosen one did.",
};
const GRAB_PIXELS = 12, TAP_PIXELS = 5, PAN_PIXELS = 40;
const painted = Object.assign(document.createElement("canvas"), { width, height });
let choices, probabilities, images, truth, pinned = null, hovered = null;

const within = (value, least, most) => Math.max(least, Math.min(most, value));
const brief = number => String(Number(number.toPrecision(2)));
const percent = share => `${(100 * share).toFixed(1)}%`;
const step = () => $("step").value - 1;

const picture = address => new Promise(resolve => {
  const image = new Image();
  image.onload = () => resolve(image);
  image.src = address;
});

async function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), letter => letter.charCodeAt(0));
  const inflated = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Response(inflated).arrayBuffer();
}

function sample(numbers, stride, plane, x, y) {
  const rows = Math.ceil(height / stride), columns = Math.ceil(width / stride);
  return numbers[(plane * rows + Math.floor(y / stride)) * columns + Math.floor(x / stride)];
}
const choiceAt = (step, x, y) => sample(choices, 1, step, x, y);
const numberAt = (map, step, x, y) => sample(map.numbers, map.stride, step, x, y);
const probabilityAt = (action, x, y) =>
  sample(probabilities, episode.stride, step() * episode.names.length + action, x, y) / 255;

// Drawing

const fit = () => Math.min(panes[0].clientWidth / width, panes[0].clientHeight / height);
const magnification = () => fit() * view.zoom;
const toImage = (pane, x, y) => ({
  x: view.x + (x - pane.clientWidth / 2) / magnification(),
  y: view.y + (y - pane.clientHeight / 2) / magnification(),
});
const toPane = (pane, x, y) => ({
  x: (x - view.x) * magnification() + pane.clientWidth / 2,
  y: (y - view.y) * magnification() + pane.clientHeight / 2,
});

// The wipe divides the part of the image that is in view.
function wipeSpan() {
  const [left, right] = [0, width].map(x => within(toPane(panes[0], x, 0).x, 0, panes[0].clientWidth));
  return { left, length: right - left, cut: left + (right - left) * $("wipe").value / 100 };
}

function drawPanes() {
  for (const pane of panes) {
    pane.width = pane.clientWidth * devicePixelRatio;
    pane.height = pane.clientHeight * devicePixelRatio;
    const context = pane.getContext("2d"), corner = toPane(pane, 0, 0), size = magnification();
    const show = source => context.drawImage(source, corner.x, corner.y, width * size, height * size);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.imageSmoothingEnabled = size < 1;
    show(pane === panes[0] ? images[step() + 1] : painted);
    if (pane === panes[0]) {
      const { cut } = wipeSpan();
      context.save();
      context.rect(0, 0, cut, pane.clientHeight);
      context.clip();
      show($("before").value === "truth" ? truth : images[0]);
      context.restore();
      context.fillStyle = "white";
      context.fillRect(cut - 1, 0, 2, pane.clientHeight);
      context.fillRect(cut - 4, pane.clientHeight / 2 - 12, 8, 24);
    }
    if (pinned) {
      const middle = toPane(pane, pinned.x + 0.5, pinned.y + 0.5), side = Math.max(size, 8) + 4;
      for (const [strokeStyle, lineWidth] of [["black", 4], ["white", 2]]) {
        Object.assign(context, { strokeStyle, lineWidth });
        context.strokeRect(middle.x - side / 2, middle.y - side / 2, side, side);
      }
    }
  }
}

function paintMap() {
  const layer = $("layer").value, map = maps[layer], at = step();
  const isSigned = layer === "reward" || layer === "value", limit = map ? map.limits[at] : 1;
  const ramp = episode.ramps[isSigned ? "signed" : "plain"];
  const rgba = episode.colours.map(c => [...[1, 3, 5].map(i => parseInt(c.substr(i, 2), 16)), 255]);
  // Errors span orders of magnitude, and a square root shows the small ones too.
  const isRooted = isSigned || layer === "regret";
  function colourAt(x, y) {
    if (layer === "actions") return rgba[choiceAt(at, x, y)];
    let share = within((map ? numberAt(map, at, x, y) : probabilityAt(+layer, x, y)) / limit, -1, 1);
    if (isRooted) share = Math.sign(share) * Math.sqrt(Math.abs(share));
    return ramp[Math.round(254 * (isSigned ? share / 2 + 0.5 : Math.max(share, 0)))];
  }
  const pixels = new ImageData(width, height);
  for (let y = 0; y < height; y++)
    for (let x = 0; x < width; x++) pixels.data.set(colourAt(x, y), 4 * (y * width + x));
  painted.getContext("2d").putImageData(pixels, 0, 0);
  $("ramp").getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(ramp.flat()), 255), 0, 0);
  $("scale").hidden = layer === "actions";
  $("low").textContent = brief(isSigned ? -limit : 0);
  $("high").textContent = brief(limit);
  $("caption").textContent = (CAPTIONS[layer] ?? "How likely the policy was to draw this action.")
    + (isRooted ? " The scale is a square root, and is this step's own." : "");
}

function fill(table, heads, lines) {
  const cell = (tag, parts) => {
    const element = document.createElement(tag);
    element.append(...[parts].flat());
    return element;
  };
  const row = (tag, cells) => cell("tr", cells.map(parts => cell(tag, parts)));
  table.replaceChildren(row("th", heads), ...lines.map(line => row("td", line)));
}

function named(action) {
  const swatch = document.createElement("i");
  swatch.style.background = episode.colours[action];
  return [swatch, episode.names[action]];
}

function describe() {
  const pixel = pinned ?? hovered, { psnr } = episode, at = step();
  $("status").textContent = at + 1 + (psnr ? `: ${psnr[at + 1].toFixed(2)} dB (base ${psnr[0].toFixed(2)})` : "");
  $("left").textContent = $("before").value;
  $("right").textContent = `after step ${at + 1}`;
  fill($("chances"), ["action", "pixels", ...(pixel ? ["probability here"] : [])],
    episode.shares[at].map((share, action) => [named(action), percent(share),
      ...(pixel ? [`${Math.round(100 * probabilityAt(action, pixel.x, pixel.y))}%`] : [])]));
  if (!pixel) return;
  const kinds = ["reward", "regret", "value", "entropy"].filter(kind => maps[kind]);
  $("pixel").textContent = `Row ${pixel.y}, column ${pixel.x}${pinned ? " (pinned)" : ""}`;
  fill($("history"), ["step", "action", ...kinds], episode.shares.map((_, each) => [
    String(each + 1), named(choiceAt(each, pixel.x, pixel.y)),
    ...kinds.map(kind => brief(numberAt(maps[kind], each, pixel.x, pixel.y)))]));
}

// The mouse, fingers and keys

const pixelAt = ({ x, y }) => ({ x: within(Math.floor(x), 0, width - 1), y: within(Math.floor(y), 0, height - 1) });

function pin(pixel) {
  pinned = pixel;
  describe();
  drawPanes();
}

function pan(right, down) {
  view.x = within(view.x + right / magnification(), 0, width);
  view.y = within(view.y + down / magnification(), 0, height);
  drawPanes();
}

function zoomAbout(pane, x, y, factor) {
  const point = toImage(pane, x, y);
  view.zoom = within(view.zoom * factor, 1, Math.max(128 / fit(), 4));
  const moved = toPane(pane, point.x, point.y);
  pan(moved.x - x, moved.y - y);
}

function listen(pane) {
  const pointers = new Map();
  const place = event => {
    const box = pane.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  };
  const isOnWipe = ({ x }) => pane === panes[0] && Math.abs(x - wipeSpan().cut) < GRAB_PIXELS;
  let travelled = 0, isWiping = false;

  pane.onpointerdown = event => {
    pane.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, place(event));
    travelled = pointers.size > 1 ? Infinity : 0;
    isWiping = pointers.size === 1 && isOnWipe(place(event));
  };
  pane.onpointermove = event => {
    const now = place(event), last = pointers.get(event.pointerId);
    if (!last) {
      pane.style.cursor = isOnWipe(now) ? "ew-resize" : "";
      hovered = pixelAt(toImage(pane, now.x, now.y));
      return pinned || describe();
    }
    const other = [...pointers.values()].find(point => point !== last);
    const gap = (from, to) => Math.hypot(from.x - to.x, from.y - to.y);
    pointers.set(event.pointerId, now);
    travelled += gap(now, last);
    if (other) zoomAbout(pane, other.x, other.y, gap(now, other) / (gap(last, other) || 1));
    else if (!isWiping) pan(last.x - now.x, last.y - now.y);
    else {
      const { left, length } = wipeSpan();
      $("wipe").value = 100 * (now.x - left) / length;
      drawPanes();
    }
  };
  pane.onpointercancel = event => pointers.delete(event.pointerId);
  pane.onpointerup = event => {
    const { x, y } = place(event);
    if (pointers.delete(event.pointerId) && travelled < TAP_PIXELS) pin(pixelAt(toImage(pane, x, y)));
  };
  pane.ondblclick = event => zoomAbout(pane, place(event).x, place(event).y, 2);
  pane.onwheel = event => {
    event.preventDefault();
    zoomAbout(pane, place(event).x, place(event).y, 2 ** (-event.deltaY / 300));
  };
  pane.onkeydown = event => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const arrow = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key], from = pinned ?? view;
    if (arrow && event.shiftKey) pin(pixelAt({ x: from.x + arrow[0], y: from.y + arrow[1] }));
    else if (arrow) pan(arrow[0] * PAN_PIXELS, arrow[1] * PAN_PIXELS);
    else if (factor) zoomAbout(pane, pane.clientWidth / 2, pane.clientHeight / 2, factor);
    else if (event.key === "Enter") pin(pixelAt(view));
    else if (event.key === "Escape") pin(null);
    else if (event.key === "0") {
      Object.assign(view, { x: width / 2, y: height / 2, zoom: 1 });
      drawPanes();
    } else return;
    event.preventDefault();
  };
}

async function start() {
  choices = new Uint8Array(await unpacked(episode.choices));
  probabilities = new Uint8Array(await unpacked(episode.probabilities));
  for (const map of Object.values(maps)) {  // bfloat16 is the upper half of a float
    const halves = new Uint16Array(await unpacked(map.numbers));
    map.numbers = new Float32Array(Uint32Array.from(halves, half => half << 16).buffer);
  }
  images = await Promise.all(episode.images.map(picture));
  truth = episode.truth && await picture(episode.truth);
  const redraw = () => { paintMap(); describe(); drawPanes(); };
  $("step").oninput = $("layer").oninput = $("before").oninput = redraw;
  $("wipe").oninput = window.onresize = drawPanes;
  panes.forEach(listen);
  redraw();
}
const ready = start();
