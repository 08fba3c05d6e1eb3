// Tables and inline styles, since mail clients drop most else. The style sheet only adds the dark colors.
import type { Card, Content, Tone } from "./content.ts";
import type { Row } from "./facts.ts";

const CHART_HEIGHT = 40;
const COLORS: Record<Tone, string> = { bad: "#c93a32", neutral: "#66707b", good: "#2a7f45" };
const MUTED = 'class="muted" style="color:#59636e;font-size:13px';
const CODE = "font:13px/1.4 ui-monospace,Menlo,Consolas,monospace;white-space:pre-wrap;overflow-wrap:anywhere";
const DARK = `@media (prefers-color-scheme:dark){body{background:#14171a!important;color:#e6e9ec!important}
.muted{color:#9ba5b0!important}.box{background:#22272c!important}}`;

const escapeHtml = (text: string): string => text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);

function renderRows(rows: Row[]): string {
  const lines = rows.map(
    ([label, text]) =>
      `<div style="font-size:14px;margin:3px 0;overflow-wrap:anywhere"><b>${escapeHtml(label)}:</b> ${escapeHtml(text)}</div>`,
  );
  return lines.join("\n");
}

function renderChart({ bars, from, to, caption }: NonNullable<Content["chart"]>): string {
  const max = Math.max(...bars);
  const cells = bars.map(
    (bar) =>
      `<td><div style="height:${Math.ceil((CHART_HEIGHT * bar) / max)}px;background:${COLORS.neutral}"></div></td>`,
  );
  return `<table width="100%" cellspacing="2" cellpadding="0" style="table-layout:fixed;margin-top:12px">
<tr valign="bottom">${cells.join("\n")}</tr></table>
<table width="100%" ${MUTED}"><tr><td>${from}</td><td align="center">${caption}</td><td align="right">${to}</td></tr></table>`;
}

const renderHeading = (title: string): string =>
  `<h2 style="font-size:15px;margin:20px 0 4px;overflow-wrap:anywhere">${escapeHtml(title)}</h2>`;

function renderCode(text: string): string {
  return (
    text && `<div class="box" style="${CODE};background:#f3f5f7;padding:6px 8px;margin:6px 0">${escapeHtml(text)}</div>`
  );
}

function renderCard({ status, tone, title, errorLines, caption, rows, muteCommand }: Card): string {
  return `<div style="border-left:3px solid ${COLORS[tone]};padding-left:10px;margin:14px 0">
<span style="background:${COLORS[tone]};color:#fff;font-size:13px;font-weight:600;padding:2px 8px;border-radius:4px">${escapeHtml(status)}</span>
<div style="font-weight:600;margin-top:4px;overflow-wrap:anywhere">${escapeHtml(title)}</div>
${renderCode(errorLines.join("\n"))}
<div ${MUTED}">${escapeHtml(caption)}</div>
${renderRows(rows)}
<div ${MUTED};${CODE}">${escapeHtml(muteCommand)}</div></div>`;
}

export function renderHtml({ headline, cards, chart, variation, latest, footer }: Content): string {
  return `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<meta name="color-scheme" content="light dark"><style>${DARK}</style></head>
<body style="margin:0;background:#fff;color:#1f2328;font:15px/1.4 system-ui,Segoe UI,Helvetica,Arial,sans-serif">
<div style="max-width:680px;margin:0 auto;padding:16px">
<h1 style="font-size:18px;margin:0">${escapeHtml(headline)}</h1>
${cards.map(renderCard).join("\n")}
${chart ? renderChart(chart) : ""}
${variation.length > 0 ? renderHeading("What varied") + renderRows(variation) : ""}
${latest ? renderHeading(latest.title) + renderCode(latest.text) : ""}
<p ${MUTED}">${escapeHtml(footer)}</p>
</div></body></html>
`;
}
