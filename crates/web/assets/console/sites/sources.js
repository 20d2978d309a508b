// The two ways to get visits in: the tracker's script tag, and a log.

/** @import { Site, Summary } from "../types.js" */
import { path, search, send } from "../api.js";
import { fill, h } from "../ui/dom.js";
import { check, text } from "../ui/fields.js";
import { facts } from "../ui/figures.js";
import { form } from "../ui/form.js";
import { counted, day, number } from "../ui/format.js";
import { address, button, card, snippet, toast } from "../ui/layout.js";

/** @param {Site} site */
export function trackerCard({ name, origins }) {
  const keepsNothing = check("Keep nothing in the visitor's browser", false);
  const tag = () =>
    `<script defer src="${address("t.js")}" data-site="${name}"${keepsNothing.value() ? ' data-store="none"' : ""}></script>`;
  const shown = snippet(tag());
  keepsNothing.node.addEventListener("change", () => fill(shown, tag()));
  async function copy() {
    await navigator.clipboard.writeText(tag());
    toast("Copied.");
  }
  return card(
    "Tracker",
    [
      h(
        "p",
        {},
        "Put this on every page, with the address at which browsers reach this server. Add ",
        h("code", {}, "data-user"),
        " with the id of a signed-in user.",
      ),
      shown,
      keepsNothing.node,
      origins.length
        ? h("small", {}, `It counts on ${origins.join(", ")}.`)
        : h(
            "p",
            { class: "notice" },
            "It counts nothing until you add your site's origin in the ",
            h("a", { href: `#/sites/${name}/edit` }, "settings"),
            ".",
          ),
    ],
    // Browsers lend the clipboard only to pages on HTTPS or localhost.
    isSecureContext && button("Copy", copy),
  );
}

/** @param {string} title @param {Summary} summary */
function report(title, summary) {
  const { first_day, last_day, forwarded_unused } = summary;
  return [
    h("h3", {}, title),
    facts({
      Lines: number(summary.lines),
      Counted: number(summary.counted),
      Filtered: number(summary.filtered),
      Malformed: number(summary.malformed),
      "Already imported": number(summary.already_imported),
      Days: first_day && last_day && `${day(first_day)} to ${day(last_day)}`,
    }),
    summary.bad_lines.map(({ line, reason, text }) =>
      h("div", {}, h("small", {}, `Line ${line} ${reason}`), snippet(text)),
    ),
    summary.unfinished &&
      h("small", {}, "The last line is cut short, and will count once the file has grown."),
    forwarded_unused > 0 &&
      h(
        "p",
        { class: "notice" },
        `The forwarded address of ${counted(forwarded_unused, "line")} went unused, so visitors may have merged. Add your proxy to the trusted ones in the settings.`,
      ),
  ];
}

/** @param {Site} site @param {(from: string, to: string) => Promise<void>} showDays */
export function uploadCard({ name }, showDays) {
  const files = text("Log files", null, {
    type: "file",
    multiple: true,
    required: true,
    hint: "From Apache, nginx, Caddy, IIS or CloudFront, plain or gzipped. No line counts twice.",
  });
  const format = text("Format", "", {
    name: "format",
    placeholder: "found by itself",
    hint: "For another layout, its nginx log_format string.",
  });
  const all = check("Count robots, static files and errors too", false);
  const dryRun = check("Only try it, and change nothing", false);
  const [progress, reports] = [
    h("small", { role: "status" }),
    h("div", { class: "stack", "aria-live": "polite" }),
  ];

  async function upload() {
    const options = { format: format.value(), all: all.value(), dry_run: dryRun.value() };
    const days = [];
    fill(reports);
    for (const file of files.input.files ?? []) {
      fill(progress, `Reading ${file.name}…`);
      /** @type {Summary} */
      const summary = await send("POST", path`sites/${name}/logs` + search(options), file).finally(
        () => fill(progress),
      );
      reports.append(
        h(
          "div",
          { class: "stack" },
          report(options.dry_run ? `${file.name} (only tried)` : file.name, summary),
        ),
      );
      days.push(summary.first_day, summary.last_day);
    }
    const known = days.filter((found) => found !== null).sort();
    const [from, to] = [known[0], known.at(-1)];
    if (from && to && !options.dry_run) await showDays(from, to);
  }
  return card("Upload a log", [
    form([files.node, format.node, all.node, dryRun.node], "Upload", upload, progress),
    reports,
  ]);
}
