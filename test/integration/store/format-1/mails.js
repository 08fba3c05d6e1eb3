// The model-written mail in the format 1 fixtures. Changing it requires creating them again.
const formatMail = (id, from, subject, body, headers = "") =>
  `Message-ID: <${id}@example.com>\nDate: Mon, 4 Mar 2024 10:00:00 +0000\nFrom: ${from}\nTo: ops@example.com\nSubject: ${subject}\n${headers}\n${body}\n`;

const formatAlert = (id, subject, error) =>
  Buffer.from(formatMail(id, "app@example.com", subject, `Error: ${error}\n    at run (/srv/app/job.js:10:5)`));

/** The first was delivered, and the others are held. */
export const STORM = [0, 1, 2, 3].map((index) => formatAlert(`alert${index}`, "Export failed", "connection refused"));
export const FAILED_MAIL = formatAlert("failed", "Import failed", "permission denied");

export const QUESTION =
  "We'll need the signed lease and 2 copies of the floor plan before the landlord visits on Friday.";
export const formatSavedText = (body) =>
  `From: Sales <sales@example.com>\nTo: legal@example.com\nSubject: Lease\n\n${body}\n`;
const ATTACHMENT = `--b\nContent-Type: text/plain\n\nSee the plan.\n--b\nContent-Type: application/pdf\n\n%PDF plan\n--b--`;
export const WITH_ATTACHMENT = formatMail(
  "plan",
  "design@example.com",
  "Plan",
  ATTACHMENT,
  'Content-Type: multipart/mixed; boundary="b"\n',
);
export const MISSING_PARENT = formatMail("missing", "sales@example.com", "Keys", "Who has the keys?");

export const FILES = [
  ["question.txt", formatSavedText(QUESTION)],
  ["typo.txt", formatSavedText(QUESTION.replace("landlord", "landlrod"))],
  [
    "reply.txt",
    `From: legal@example.com\nTo: sales@example.com\nSubject: Re: Lease\n\nThey are in the post.\n\n${formatSavedText(QUESTION)}`,
  ],
  ["plan.eml", WITH_ATTACHMENT],
  [
    "orphan.eml",
    formatMail(
      "orphan",
      "legal@example.com",
      "Re: Keys",
      "Reception has them.",
      "In-Reply-To: <missing@example.com>\n",
    ),
  ],
  [
    "list.mbox",
    `From ana at example.com  Mon Mar  4 10:00:00 2024\n${formatMail("list", "ana at example.com (Ana Lopez)", "Hello", "Is this list active?")}\n`,
  ],
];
