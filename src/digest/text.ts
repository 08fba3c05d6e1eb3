import { formatSparkline } from "../util/text.ts";
import type { Card, Content } from "./content.ts";
import type { Row } from "./facts.ts";

function formatRows(rows: Row[]): string[] {
  const width = Math.max(...rows.map(([label]) => label.length));
  return rows.map(([label, text]) => `  ${label.padEnd(width)}  ${text}`);
}

function formatCard({ status, title, errorLines, caption, rows, muteCommand }: Card): string {
  const lines = [...errorLines, caption].map((line) => `  ${line}`);
  return [
    title ? `${status}: ${title}` : status,
    ...lines,
    ...formatRows(muteCommand ? [...rows, ["To mute", muteCommand]] : rows),
  ].join("\n");
}

export function renderText({ headline, cards, chart, variation, latest, footer }: Content): string {
  const paragraphs = [
    `${headline}.`,
    ...cards.map(formatCard),
    chart && `  ${chart.from} ${formatSparkline(chart.bars)} ${chart.to}\n  (${chart.caption})`,
    variation.length > 0 && ["What varied", ...formatRows(variation)].join("\n"),
    latest && `${latest.title}\n${latest.text.replace(/^/gm, "> ")}`,
    footer,
  ];
  return `${paragraphs.filter(Boolean).join("\n\n")}\n`;
}
