// A mission's tree with the state of every node. The server tells the leaves' states; a branch's follows from those.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { duration, percent } from "../format";
import type { Branch, Leaf, LeafState, Mission } from "../types";
import { State } from "./State";

/** A branch shows this many children until more are asked for. */
const PAGE = 100;

interface Node extends Branch {
  leaf?: Leaf;
  children: Node[];
}

function assemble(mission: Mission): Node[] {
  const branches = new Map(mission.branches?.map((branch) => [branch.path, { ...branch, children: [] } as Node]));
  const roots: Node[] = [];
  const attach = (node: Node): void => {
    const steps = node.path.split("/");
    let parent: Node | undefined;
    while (!parent && steps.pop() && steps.length > 0) parent = branches.get(steps.join("/"));
    if (parent?.children.length === 0) attach(parent);
    (parent?.children ?? roots).push(node);
  };
  for (const leaf of mission.leaves) attach({ ...leaf, leaf, children: [] });
  return roots;
}

function stateOf(node: Node, mission: Mission): LeafState {
  if (node.leaf) return node.leaf.state;
  const states = node.children.map((child) => stateOf(child, mission));
  const has = (state: LeafState): boolean => states.includes(state);
  if (has("in_doubt")) return "in_doubt";
  if (has("running")) return "running";
  if (node.name === "fallback" && has("succeeded")) return "succeeded";
  if (has("failed") && !(node.name === "fallback" && has("pending"))) return "failed";
  if (has("cancelled")) return node.name === "timeout" && mission.state !== "cancelled" ? "failed" : "cancelled";
  if (node.name === "if" && has("succeeded")) return "succeeded";
  if (has("pending")) return has("succeeded") || has("failed") ? "running" : "pending";
  return !has("succeeded") ? "skipped" : has("skipped") ? "cancelled" : "succeeded";
}

function Item({ node, mission, waits }: { node: Node; mission: Mission; waits?: string }): JSX.Element {
  const [shown, setShown] = useState(PAGE);
  const { leaf, children } = node;
  const state = node.path === "" && !leaf ? mission.state : stateOf(node, mission);
  const took = leaf && leaf.start_s !== null && leaf.end_s !== null ? duration(leaf.end_s - leaf.start_s) : "";
  const held =
    mission.state === "paused" ? "Waits for the mission to be resumed" : !leaf?.agent && "Waits for an agent";
  const note = leaf && (leaf.message || (state === "pending" && !mission.ended && (held || waits)));
  // In a sequence each child waits for the one before it, if that is not over.
  const waitsOf = (index: number): string | undefined => {
    const before = node.name === "conc" || node.name === "if" ? undefined : children[index - 1];
    const isOpen = before && ["pending", "running", "in_doubt"].includes(stateOf(before, mission));
    return isOpen ? `Waits for ${before.label ?? before.name}` : waits;
  };
  return (
    <li>
      <div class="node">
        <span>
          <strong>{node.label ?? node.name}</strong> {node.label && <code>{node.name}</code>}
        </span>
        <small>
          {[leaf?.agent, leaf?.progress === undefined ? took : percent(leaf.progress)].filter(Boolean).join(" · ")}
        </small>
        <State state={state} />
        {note && <small class="note">{note}</small>}
      </div>
      {children.length > 0 && (
        <ul>
          {children.slice(0, shown).map((child, index) => (
            <Item key={child.path} node={child} mission={mission} waits={waitsOf(index)} />
          ))}
        </ul>
      )}
      {children.length > shown && (
        <button type="button" class="quiet" onClick={() => setShown(shown + PAGE)}>
          Show more of {children.length}
        </button>
      )}
    </li>
  );
}

export function Tree({ mission }: { mission: Mission }): JSX.Element {
  return (
    <ul class="tree" aria-label="Tree">
      {assemble(mission).map((node) => (
        <Item key={node.path} node={node} mission={mission} />
      ))}
    </ul>
  );
}
