// A scratch home, repository and local queue around the binary that `WORKTRAIN` names.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";

import { WORKFLOWS } from "./model.js";

/** @typedef {import("node:child_process").ChildProcess} Process */

export class World {
  #root = mkdtempSync(join(tmpdir(), "wt"));
  /** @type {Process[]} */
  #processes = [];
  #options;

  /** @param {string} modelUrl */
  constructor(modelUrl) {
    const env = {
      PATH: process.env.PATH,
      LANG: "C.UTF-8",
      HOME: this.#path("user"),
      WORKRAIL_HOME: this.#path("home"),
      ANTHROPIC_API_KEY: "scripted-model-key",
      ANTHROPIC_BASE_URL: modelUrl,
    };
    this.#options = { cwd: this.#root, env };
    for (const folder of ["user", "home", "queue"]) mkdirSync(this.#path(folder), { mode: 0o700 });
    this.#makeRepository();
    this.#writeSettings();
  }

  /**
   * @param {number} issue
   * @param {string} title
   * @param {string} body
   */
  queue(issue, title, body) {
    // The poller must never see half a file.
    this.#write("draft", `---\ntitle: ${JSON.stringify(title)}\n---\n\n${body}\n`);
    renameSync(this.#path("draft"), this.#path(`queue/${issue}-task.md`));
  }

  startDaemon() {
    const daemon = this.#start("daemon");
    daemon.stdout.resume();
    return daemon;
  }

  /** Returns the address that it prints. */
  async startConsole() {
    const { stdout } = this.#start("console", "--port", "0");
    for await (const line of createInterface(stdout)) return line;
    assert.fail("the console printed no address");
  }

  async end() {
    await Promise.all(this.#processes.map(stop));
    rmSync(this.#root, { recursive: true, maxRetries: 5 });
  }

  /** @param {string[]} words */
  #start(...words) {
    assert(process.env.WORKTRAIN, "set WORKTRAIN to the path of the built binary");
    const binary = resolve(process.env.INIT_CWD ?? "", process.env.WORKTRAIN);
    const child = spawn(binary, words, { ...this.#options, stdio: ["ignore", "pipe", "inherit"] });
    this.#processes.push(child);
    return child;
  }

  #makeRepository() {
    const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test"];
    this.#write("app/README.md", "# App\n");
    for (const words of [
      ["init", "--quiet", "--bare", "-b", "main", "../origin.git"],
      ["init", "--quiet", "-b", "main"],
      ["add", "."],
      ["commit", "--quiet", "-m", "Add a README"],
      ["remote", "add", "origin", this.#path("origin.git")],
      ["push", "--quiet", "--set-upstream", "origin", "main"],
    ]) {
      execFileSync("git", ["-C", "app", ...identity, ...words], this.#options);
    }
  }

  #writeSettings() {
    for (const { definition } of WORKFLOWS) {
      this.#write(`home/workflows/${definition.id}.json`, JSON.stringify(definition));
    }
    const phases = WORKFLOWS.map(({ phase, definition }) => [phase, { workflowId: definition.id }]);
    const trigger = {
      id: "app",
      provider: "local_queue_poll",
      workspacePath: this.#path("app"),
      source: { dir: this.#path("queue"), pollIntervalSeconds: 0.2 },
      checks: ["test -f README.md"],
      autoMerge: true,
      mode: "implement",
      maxConcurrent: 2,
      phases: Object.fromEntries(phases),
    };
    this.#write("home/triggers.yml", JSON.stringify({ triggers: [trigger] }, null, 2));
  }

  /**
   * @param {string} name
   * @param {string} text
   */
  #write(name, text) {
    mkdirSync(dirname(this.#path(name)), { recursive: true });
    writeFileSync(this.#path(name), text);
  }

  /** @param {string} name */
  #path(name) {
    return join(this.#root, name);
  }
}

/** @param {Process} child */
export async function stop(child) {
  if (child.kill()) await once(child, "exit");
}
