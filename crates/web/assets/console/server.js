// The server's own figures. It reports totals, so a rate is the difference between two readings.

/** @import { Server, Totals, View } from "./types.js" */
import { get } from "./api.js";
import { chart } from "./ui/chart.js";
import { h } from "./ui/dom.js";
import { facts, figures, ranking } from "./ui/figures.js";
import { ago, bytes, compact, duration, number } from "./ui/format.js";
import { card, columns, empty, heading } from "./ui/layout.js";
import { live } from "./ui/live.js";

const STEPS_KEPT = 90;
const PARTITIONS_SHOWN = 12;
/** @type {Totals} */
const START = {
  uptime_seconds: 0,
  http_requests: 0,
  http_micros: 0,
  resp_commands: 0,
  resp_busy_micros: 0,
  syncs: 0,
  sync_micros: 0,
};

/** Rates a second and mean microseconds between two readings. @param {Totals} before @param {Totals} after */
function between(before, after) {
  /** @param {keyof Totals} total @param {keyof Totals} per */
  const ratio = (total, per) =>
    (after[total] - before[total]) / (after[per] - before[per] || Infinity);
  return {
    at: new Date().toTimeString().slice(0, 8),
    httpRate: ratio("http_requests", "uptime_seconds"),
    httpMicros: ratio("http_micros", "http_requests"),
    respRate: ratio("resp_commands", "uptime_seconds"),
    respMicros: ratio("resp_busy_micros", "resp_commands"),
    syncRate: ratio("syncs", "uptime_seconds"),
    syncMicros: ratio("sync_micros", "syncs"),
  };
}

/** @param {number} micros */
function each(micros) {
  if (!micros) return "idle";
  return micros < 1000 ? `${compact(micros)} µs each` : `${compact(micros / 1000)} ms each`;
}

/** @param {Server} server */
function memoryCard({ embedded, partitions }) {
  const advice = embedded
    ? "Each campaign, board and site is counted here once it exists."
    : "The data is on Valkey or Redis.";
  return card(
    "Memory by partition",
    partitions.length
      ? ranking(
          ["Partition", "Estimate"],
          partitions
            .slice(0, PARTITIONS_SHOWN)
            .map(({ name, memory_bytes }) => [name, memory_bytes]),
          bytes,
        )
      : empty("No data is held here", advice),
  );
}

/** @param {Server} server */
function storageCard(server) {
  const keepsFiles = server.keeps_files;
  const unknownTime = server.snapshot_bytes
    ? "Before this start"
    : "None yet; one is taken when the log has grown";
  return card(
    "Storage",
    facts({
      Data: server.embedded
        ? `In memory${keepsFiles ? ", with a log on disk" : "; nothing is on disk"}`
        : "On Valkey or Redis",
      "Last snapshot":
        server.embedded &&
        (server.last_snapshot ? ago(server.last_snapshot) : keepsFiles ? unknownTime : "None"),
      "Snapshot size": server.snapshot_bytes > 0 && bytes(server.snapshot_bytes),
      "Log since then": keepsFiles && bytes(server.log_bytes),
      Writes: server.refusal ? "Refused" : "Accepted",
      "RESP port": String(server.resp_port),
      "RESP connections": number(server.resp_connections),
    }),
  );
}

/** @param {Server} server @param {ReturnType<typeof between>[]} steps */
function draw(server, steps) {
  const now = steps.at(-1) ?? between(START, server);
  /** @param {string} title @param {"Rate" | "Micros"} measure */
  const history = (title, measure) =>
    card(
      title,
      steps.length
        ? chart(
            title,
            steps.map(({ at }) => at),
            [
              { name: "HTTP", values: steps.map((step) => step[`http${measure}`]), shape: "area" },
              { name: "RESP", values: steps.map((step) => step[`resp${measure}`]), shape: "line" },
            ],
          )
        : empty("Measuring…", "The chart grows while this page is open."),
    );
  return [
    heading("Server", `Tally ${server.version}, up for ${duration(server.uptime_seconds)}`),
    server.refusal &&
      h("p", { class: "notice", role: "alert" }, `Writes are refused: ${server.refusal}`),
    figures(
      ["HTTP requests", `${number(now.httpRate)}/s`, each(now.httpMicros)],
      ["RESP commands", `${number(now.respRate)}/s`, each(now.respMicros)],
      ["Disk syncs", `${number(now.syncRate)}/s`, each(now.syncMicros)],
      [
        "Memory",
        bytes(server.memory_bytes),
        server.memory_max_bytes ? `of ${bytes(server.memory_max_bytes)}` : "no limit",
      ],
    ),
    columns(history("Requests a second", "Rate"), history("Mean latency, in µs", "Micros")),
    columns(memoryCard(server), storageCard(server)),
  ];
}

/** @type {View} */
export async function serverPage({ signal }) {
  /** @type {ReturnType<typeof between>[]} */
  let steps = [];
  /** @type {Server | undefined} */
  let last;
  async function read() {
    /** @type {Server} */
    const server = await get("server");
    // The totals begin again when the server restarts.
    steps =
      last && last.uptime_seconds < server.uptime_seconds
        ? [...steps, between(last, server)].slice(-STEPS_KEPT)
        : [];
    last = server;
    return server;
  }
  return (await live(signal, read, (server) => draw(server, steps))).node;
}
