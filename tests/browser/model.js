// A scripted model, which speaks Anthropic's streaming format, and a one-step workflow a phase.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** A task with this word in its text is large and has a UI, so its design waits for approval. */
export const NEEDS_DESIGN = "wireframe";
/** The model never answers the coding of a task with this word. */
export const NEVER_ENDS = "exponential";
export const MARKUP = `<img src=x onerror="document.title='broken'"><script>alert(1)</script>`;

/** @type {Record<string, {kind: string} & Record<string, unknown> | undefined>} */
const HANDOFFS = {
  classify: { kind: "wr.task_classification", version: 1, complexity: "small", touchesUI: false },
  ux: undefined,
  coding: {
    kind: "wr.coding_handoff",
    version: 1,
    keyDecisions: [],
    knownLimitations: [],
    testsAdded: [],
    filesChanged: [],
  },
  review: {
    kind: "wr.review_verdict",
    verdict: "clean",
    confidence: "high",
    summary: "The change was read in full.",
    findings: [],
  },
};

export const WORKFLOWS = Object.entries(HANDOFFS).map(([phase, handoff]) => ({
  phase,
  definition: {
    id: `quick-${phase}`,
    name: `Quick ${phase}`,
    description: "Stands in for a phase's workflow.",
    version: "1.0.0",
    steps: [
      {
        id: "the-step",
        title: "The step",
        prompt: `Do the step. (marker:${phase})`,
        outputContract: handoff && { contractRef: handoff.kind.replace("wr.", "wr.contracts.") },
      },
    ],
  },
}));

export async function startModel() {
  const server = createServer(async (request, response) => {
    const body = JSON.parse(await text(request));
    const call = choose(JSON.stringify(body.messages) + JSON.stringify(body.system));
    if (!call) return;
    response.writeHead(200, { "content-type": "text/event-stream" });
    const frames = events(body.model, call).map(
      (event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`,
    );
    response.end(frames.join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${port}`, stop: () => server.close().closeAllConnections() };
}

/** @typedef {{name: string, input: object}} Call */

/**
 * @param {string} conversation
 * @returns {Call | undefined}
 */
function choose(conversation) {
  const phase = /\(marker:(\w+)\)/.exec(conversation)?.[1] ?? "";
  if (phase === "coding" && conversation.includes(NEVER_ENDS)) return undefined;
  if (phase === "coding" && !conversation.includes("tool_result")) {
    const command = `cat > page-${randomUUID().slice(0, 8)}.html <<'END'\n${MARKUP}\nEND`;
    return { name: "Bash", input: { command } };
  }
  const isDesigned = phase === "classify" && conversation.includes(NEEDS_DESIGN);
  const changes = isDesigned ? { complexity: "large", touchesUI: true } : {};
  const artifacts = HANDOFFS[phase] ? [{ ...HANDOFFS[phase], ...changes }] : [];
  const notes = "The step is done as it was asked, and its result has been looked over.";
  return { name: "complete_step", input: { notes, artifacts } };
}

/**
 * @param {string} model
 * @param {Call} call
 */
function events(model, { name, input }) {
  const usage = { input_tokens: 40_000, output_tokens: 0 };
  const message = { id: "msg", type: "message", role: "assistant", model, content: [], usage };
  const block = { type: "tool_use", id: `toolu_${randomUUID()}`, name, input: {} };
  const delta = { type: "input_json_delta", partial_json: JSON.stringify(input) };
  return [
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: "tool_use" }, usage: { output_tokens: 900 } },
    { type: "message_stop" },
  ];
}
