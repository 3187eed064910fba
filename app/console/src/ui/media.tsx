// An image or a sound, from its file in base64.

/** How each format begins in base64. A browser tells images apart by itself. */
const SOUNDS: Record<string, string> = { UklG: "wav", ZkxhQ: "flac", T2dnU: "ogg" };

export function Media({ type, file, label }: { type: string; file: unknown; label: string }) {
  if (typeof file !== "string") return null;
  if (type === "image") return <img class="media" src={`data:image/png;base64,${file}`} alt={label} />;
  const format = Object.entries(SOUNDS).find(([start]) => file.startsWith(start))?.[1] ?? "mpeg";
  // biome-ignore lint/a11y/useMediaCaption: these are the user's own sounds, which have none.
  return <audio class="media" controls src={`data:audio/${format};base64,${file}`} aria-label={label} />;
}

export function inBase64(file: File) {
  return new Promise<string>((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^.*?base64,/, ""));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}
