// The first click of a double click may put another button under the second, so that one is dropped.

const MOST_MILLISECONDS = 500;
const MOST_PIXELS = 4;

/** Not every double click or tap is counted in `detail`, so time and place count too. */
function repeats(event: MouseEvent, last?: MouseEvent) {
  if (event.detail !== 1 || !last) return event.detail > 1;
  const distance = Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY);
  return event.timeStamp - last.timeStamp < MOST_MILLISECONDS && distance <= MOST_PIXELS;
}

export function dropDoubleClicks() {
  let last: MouseEvent | undefined;
  const onClick = (event: MouseEvent) => {
    if (repeats(event, last) && event.target instanceof Element && event.target.closest("button, a")) {
      event.preventDefault();
      event.stopPropagation();
    } else last = event;
  };
  addEventListener("click", onClick, { capture: true });
}
