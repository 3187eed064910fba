import { Button } from "./controls";
import { useAction } from "./hooks";
import { Notice } from "./messages";

/** The clipboard exists only on HTTPS and on localhost. */
export function Copy({ text }: { text: string }) {
  const action = useAction();
  if (!navigator.clipboard) return null;
  return (
    <Button action={action} onRun={() => navigator.clipboard.writeText(text)}>
      {action.error ? "Could not copy" : "Copy"}
    </Button>
  );
}

export const Secret = ({ text }: { text?: string }) =>
  text ? (
    <Notice tone="good" action={<Copy text={text} />}>
      Copy it now, as it is shown only once: <code>{text}</code>
    </Notice>
  ) : null;
