// Moves and zooms the graph: by dragging, with the wheel, with two fingers, or to bring a box into view.

const MARGIN = 28;
const TOOLS_HEIGHT = 44;
const LARGEST_FIT = 1.1;
const SMALLEST_READABLE = 0.55;
const REVEALING_SCALE = 0.8;
const SMALLEST_WITH_TEXT = 0.33;
const SHORTEST_DRAG = 5;

// `sizeOf` gives the present size of the scene.
function camera(canvas, scene, sizeOf) {
  let [x, y, scale] = [0, 0, 1];
  const frame = () => canvas.getBoundingClientRect();

  function fitting() {
    const [room, size] = [frame(), sizeOf()];
    return Math.min(
      (room.width - 2 * MARGIN) / size.width,
      (room.height - 2 * TOOLS_HEIGHT) / size.height,
      LARGEST_FIT,
    );
  }

  function move(toX, toY, toScale = scale) {
    if (toScale !== scale) scene.style.setProperty("--unzoom", Math.max(0.9 / toScale, 1));
    [x, y, scale] = [toX, toY, toScale];
    scene.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    scene.classList.toggle("far", scale < SMALLEST_WITH_TEXT);
  }

  // Puts a box in the middle, as far as that leaves no empty band beside a scene that could fill the frame.
  function centre(box, toScale) {
    const along = (middle, room, size, margin) => {
      if (size * toScale < room - 2 * margin) return (room - size * toScale) / 2;
      return Math.min(Math.max(room / 2 - middle * toScale, room - margin - size * toScale), margin);
    };
    const [room, size] = [frame(), sizeOf()];
    const toX = along(box.x + box.width / 2, room.width, size.width, MARGIN);
    move(toX, along(box.y + box.height / 2, room.height, size.height, TOOLS_HEIGHT), toScale);
  }

  function zoom(factor, aboutX = frame().width / 2, aboutY = frame().height / 2) {
    const ratio = Math.min(Math.max(scale * factor, fitting() / 2), 3) / scale;
    move(aboutX - (aboutX - x) * ratio, aboutY - (aboutY - y) * ratio, scale * ratio);
  }

  function reveal(box) {
    const [left, top, room] = [x + box.x * scale, y + box.y * scale, frame()];
    const isAcross = left >= 0 && left + box.width * scale <= room.width;
    const isDown = top >= TOOLS_HEIGHT - 1 && top + box.height * scale <= room.height - TOOLS_HEIGHT + 1;
    if (scale < SMALLEST_READABLE) centre(box, REVEALING_SCALE);
    else if (!isAcross || !isDown) centre(box, Math.min(scale, (room.width - 2 * MARGIN) / box.width));
  }

  followPointers(canvas, (byX, byY) => move(x + byX, y + byY), zoom);
  return {
    zoom,
    reveal,
    fit: () => centre({ x: 0, y: 0, ...sizeOf() }, fitting()),
    // After a new layout, keeps what has moved `from` one place `to` another at the same spot on the screen.
    hold: (from, to) => move(x + (from.x - to.x) * scale, y + (from.y - to.y) * scale),
  };
}

function followPointers(canvas, pan, zoom) {
  const pointers = new Map();
  let travelled = 0;
  const pointOf = ({ clientX, clientY }) => {
    const { left, top } = canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  };
  const grip = () => {
    const [[x1, y1], [x2, y2] = [x1, y1]] = pointers.values();
    return { x: (x1 + x2) / 2, y: (y1 + y2) / 2, spread: Math.hypot(x2 - x1, y2 - y1) };
  };

  canvas.addEventListener("pointerdown", (event) => {
    if (!pointers.size) travelled = 0;
    if (event.button === 0) pointers.set(event.pointerId, pointOf(event));
  });
  addEventListener("pointermove", (event) => {
    if (!pointers.has(event.pointerId)) return;
    const before = grip();
    pointers.set(event.pointerId, pointOf(event));
    const after = grip();
    travelled += Math.hypot(after.x - before.x, after.y - before.y);
    pan(after.x - before.x, after.y - before.y);
    if (before.spread && after.spread) zoom(after.spread / before.spread, after.x, after.y);
  });
  for (const name of /** @type {const} */ (["pointerup", "pointercancel"]))
    addEventListener(name, (event) => pointers.delete(event.pointerId));
  // The end of a drag is not a click on whatever it ended over.
  canvas.addEventListener("click", (event) => travelled > SHORTEST_DRAG && event.stopPropagation(), { capture: true });
  const onWheel = (event) => {
    event.preventDefault();
    // A pinch on a touchpad arrives as a wheel with Ctrl, in much smaller steps.
    zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), ...pointOf(event));
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}
