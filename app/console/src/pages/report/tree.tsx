// A decision tree as nested lists, so that each condition is whole at any width.

import { useState } from "preact/hooks";
import type { Input, Schemas } from "../../api/types";
import { count, counted, datum, figure, percent } from "../../text/format";
import { Card } from "../../ui/layout";

type Node = Schemas["TreeNode"];
type Tree = { nodes: Node[]; inputs: Input[] };
const OPEN_LEVELS = 2;

function conditionOf(node: Node, side: "left" | "right", inputs: Input[]) {
  const { feature, right_if_in: levels, right_from: limit = 0 } = node;
  const input = inputs.find(({ name }) => name === feature);
  const isRight = side === "right";
  if (levels) {
    const others = input?.categories?.filter((x) => !levels.includes(x)) ?? [];
    // The shorter way to say it.
    const isOfOthers = others.length > 0 && others.length < levels.length + Number(!isRight);
    const named = isOfOthers ? others : levels;
    return isRight !== isOfOthers
      ? `is ${named.join(" or ")}`
      : `is ${named.length > 1 ? "none of" : "not"} ${named.join(", ")}`;
  }
  if (input?.type === "boolean" && limit > 0 && limit <= 1) return isRight ? "is yes" : "is no";
  if (input?.type === "datetime")
    return `is ${isRight ? "from" : "before"} ${new Date(1000 * limit).toISOString().slice(0, 16).replace("T", " ")}`;
  return `${isRight ? "≥" : "<"} ${datum(limit)}`;
}

function outcomeOf({ prediction, probabilities, rows = 0 }: Node) {
  const said = probabilities
    ? `${datum(prediction)} (${percent(Math.max(...probabilities))})`
    : figure(Number(prediction));
  return `${said} · ${counted(rows, "row")}`;
}

function Branch({
  parent,
  side,
  level,
  ...tree
}: Tree & { parent: Node; side: "left" | "right"; level: number }) {
  const [isOpen, setOpen] = useState(level < OPEN_LEVELS);
  const node = tree.nodes[parent[side] ?? 0] ?? {};
  const line = (
    <>
      <b>{parent.feature}</b> {conditionOf(parent, side, tree.inputs)}
      {parent.missing_goes === side && <small> or is missing</small>}{" "}
      <span class="outcome">→ {outcomeOf(node)}</span>
      {node.feature && node.left === undefined && <small> It goes on deeper than is shown.</small>}
    </>
  );
  if (node.left === undefined) return <li class="leaf">{line}</li>;
  return (
    <li>
      <details open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>{line}</summary>
        {isOpen && <Branches {...tree} parent={node} level={level + 1} />}
      </details>
    </li>
  );
}

const Branches = (props: Tree & { parent: Node; level: number }) => (
  <ul>
    <Branch {...props} side="left" />
    <Branch {...props} side="right" />
  </ul>
);

export function TreeCard({
  details: { nodes, depth, leaves },
  inputs,
}: {
  details: Schemas["TreeDetails"];
  inputs: Input[];
}) {
  const [root = {}] = nodes;
  return (
    <Card
      wide
      title="The tree"
      note={`${counted(depth, "level")}, ${count(leaves)} ${leaves === 1 ? "leaf" : "leaves"}. Open a branch to follow it.`}
    >
      <div class="tree">
        <b>All rows</b> <span class="outcome">→ {outcomeOf(root)}</span>
        {root.left !== undefined && <Branches nodes={nodes} inputs={inputs} parent={root} level={0} />}
      </div>
    </Card>
  );
}
