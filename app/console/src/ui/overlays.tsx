// What shows above every page: a question, and notices of work that ended elsewhere.

import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Message } from "./messages";

type Question = { title: string; text: string; verb: string; isDangerous?: boolean };
let showQuestion: (question: Question & { answer: (yes: boolean) => void }) => void;
let showNotice: (content: ComponentChildren) => void;

export const confirm = (question: Question) =>
  new Promise<boolean>((answer) => showQuestion({ ...question, answer }));
export const notify = (content: ComponentChildren) => showNotice(content);

export const confirmDeletion = (what: string, text: string, verb = "Delete") =>
  confirm({ title: `${verb} ${what}?`, text: `${text} This cannot be undone.`, verb, isDangerous: true });

function Dialog() {
  const [question, setQuestion] = useState<Parameters<typeof showQuestion>[0]>();
  const dialog = useRef<HTMLDialogElement>(null);
  showQuestion = setQuestion;
  useEffect(() => {
    if (!question) return;
    // It must not be answered on another page than the one that asked.
    const close = () => dialog.current?.close();
    dialog.current?.showModal();
    addEventListener("hashchange", close);
    return () => removeEventListener("hashchange", close);
  }, [question]);
  if (!question) return null;
  const onClose = () => {
    setQuestion(undefined);
    question.answer(dialog.current?.returnValue === "yes");
  };
  return (
    <dialog ref={dialog} onClose={onClose} aria-labelledby="question">
      <form method="dialog" class="stack">
        <h2 id="question">{question.title}</h2>
        <p>
          <Message text={question.text} />
        </p>
        <div class="row end">
          <button type="submit">Cancel</button>
          <button type="submit" value="yes" class={question.isDangerous ? "primary danger" : "primary"}>
            {question.verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}

function Notices() {
  const [notices, setNotices] = useState<ComponentChildren[]>([]);
  showNotice = (content) => setNotices((before) => [...before, content]);
  return (
    <div class="notices" role="status">
      {notices.map((content, i) => (
        <div class="card row">
          <p class="grow">{content}</p>
          <button type="button" onClick={() => setNotices(notices.toSpliced(i, 1))}>
            Dismiss
          </button>
        </div>
      ))}
    </div>
  );
}

export const Overlays = () => (
  <>
    <Dialog />
    <Notices />
  </>
);
