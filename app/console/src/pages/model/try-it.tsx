// One prediction from a form, and the same call as code.

import { useState } from "preact/hooks";
import { api } from "../../api/calls";
import { holdsFiles, type Input, type Values, type Version } from "../../api/types";
import {
  BareSelect,
  type Bound,
  Field,
  FileInput,
  Form,
  type Option,
  plainOptions,
  Select,
  Text,
} from "../../ui/controls";
import { useFields, useLoad } from "../../ui/hooks";
import { Card, Code } from "../../ui/layout";
import { inBase64, Media } from "../../ui/media";
import { Loaded } from "../../ui/messages";
import { Copy } from "../../ui/secret";
import { Answer, type Prediction } from "./answer";
import { IntervalField, ThresholdField } from "./predict-options";
import { type Call, SNIPPETS } from "./snippets";

function InputField({ input, value, onValue }: Bound<string> & { input: Input }) {
  const { name, type, categories } = input;
  if (holdsFiles(input)) {
    return (
      <Field label={name}>
        {(props) => (
          <>
            {value && <Media type={type} file={value} label={`The chosen ${name}`} />}
            <span class="button file">
              Choose {value ? "another" : "a"} file
              <FileInput {...props} onFile={(file) => inBase64(file).then(onValue)} />
            </span>
          </>
        )}
      </Field>
    );
  }
  const options: Option<string>[] | null =
    type === "boolean"
      ? [
          ["true", "yes"],
          ["false", "no"],
        ]
      : categories && plainOptions(categories);
  if (options)
    return <Select label={name} value={value} onValue={onValue} options={[["", "missing"], ...options]} />;
  return <Text label={name} value={value} onValue={onValue} placeholder="missing" />;
}

/** What is no plain number goes as text, for the service to read or refuse. */
function typed({ type }: Input, text: string) {
  if (!text.trim()) return null;
  if (type === "number" && /^\s*-?\d+(\.\d+)?\s*$/.test(text) && text.length < 16) return Number(text);
  return type === "boolean" && ["true", "false"].includes(text) ? text === "true" : text;
}

function Snippet({ call, isLive }: { call: Call; isLive: boolean }) {
  const [language, setLanguage] = useState<keyof typeof SNIPPETS>("curl");
  const text = SNIPPETS[language](call);
  const actions = (
    <>
      <BareSelect
        aria-label="Language"
        options={plainOptions(Object.keys(SNIPPETS) as (typeof language)[])}
        value={language}
        onValue={setLanguage}
      />
      <Copy text={text} />
    </>
  );
  return (
    <Card
      title="As code"
      note={isLive ? "It asks whichever version is live." : "It names this version."}
      actions={actions}
    >
      <Code label="Code" text={text} />
    </Card>
  );
}

function Trying({ version, example, isLive }: { version: Version; example: Values; isLive: boolean }) {
  const { model, inputs, task } = version;
  const [texts, setTexts] = useState(
    inputs.map(({ name }) => (Object.hasOwn(example, name) ? String(example[name] ?? "") : "")),
  );
  const [chosen, bind] = useFields<{ interval?: number; threshold?: number }>({
    interval: version.prediction_intervals ? 0.9 : undefined,
  });
  const [last, setLast] = useState<{ asked: string; answer: Prediction }>();
  const row = Object.fromEntries(inputs.map((input, i) => [input.name, typed(input, texts[i] ?? "")]));
  const asked = JSON.stringify([row, chosen]);
  const explain = !["recommendation", "control"].includes(task) && !inputs.every(holdsFiles);
  const predict = async () => {
    setLast(undefined);
    const params = { model, version: String(version.version), explain, ...chosen };
    setLast({ asked, answer: await api.post("/v1/models/{model}/predict", params, { rows: [row] }) });
  };
  const options = Object.entries({ ...chosen, version: isLive ? undefined : version.version }).filter(
    (x): x is [string, number] => x[1] !== undefined,
  );
  const service = new URL(".", document.baseURI).href.slice(0, -1);
  return (
    <>
      <Card
        title="A row"
        note={Object.keys(example).length > 0 && "It starts as one from the training data."}
      >
        <Form verb="Predict" onSubmit={predict}>
          <div class="fields">
            {inputs.map((input, i) => (
              <InputField
                key={input.name}
                input={input}
                value={texts[i] ?? ""}
                onValue={(text) => setTexts((before) => before.with(i, text))}
              />
            ))}
          </div>
          <div class="fields">
            <IntervalField version={version} {...bind("interval")} />
            <ThresholdField version={version} {...bind("threshold")} />
          </div>
        </Form>
      </Card>
      <div aria-live="polite" class="grid">
        {last?.asked === asked && <Answer answer={last.answer} version={version} level={chosen.interval} />}
      </div>
      <Snippet call={{ service, model, row, options: Object.fromEntries(options) }} isLive={isLive} />
    </>
  );
}

export function TryIt({ version, isLive }: { version: Version; isLive: boolean }) {
  const { dataset: id } = version;
  // A real row is an easier start than an empty form, and no more than that.
  const load = async () =>
    id ? ((await api.get("/v1/datasets/{id}/rows", { id, limit: 1 })).items[0] ?? {}) : {};
  const loaded = useLoad(() => load().catch((): Values => ({})));
  return (
    <Loaded from={loaded}>
      {(example) => <Trying version={version} example={example} isLive={isLive} />}
    </Loaded>
  );
}
