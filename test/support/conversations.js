// Saved conversations whose threads are known.
const TOPICS = "budget lease audit launch hiring pricing survey travel".split(" ");
const PEOPLE = ["Sales <sales@example.com>", "Legal <legal@example.com>"];

function formatMessage(topic, step) {
  const text = [
    `Here is the current draft of the ${topic} plan, with the figures that finance collected during the last quarter.`,
    `Thank you for sending it. Our colleagues have several questions about the ${topic} schedule and want another meeting.`,
    `A meeting is fine. I have booked the large room, and will bring the signed ${topic} papers and the earlier minutes.`,
  ][step];
  const subject = `${step > 0 ? "Re: " : ""}The ${topic} plan`;
  return `From: ${PEOPLE[step % 2]}\nTo: ${PEOPLE[(step + 1) % 2]}\nSubject: ${subject}\n\n${text}\n`;
}

/** `files` are `[name, text]`: three steps for each topic, each with a copy and a mistyped copy. `threads` is the expected result. */
export function makeConversations() {
  const [files, threads] = [[], []];
  for (const topic of TOPICS) {
    let [quoted, parentDocs] = ["", []];
    for (const step of [0, 1, 2]) {
      const own = formatMessage(topic, step);
      const copies = {
        plain: own,
        shouted: own.replace(/\n\n.*/s, (text) => text.toUpperCase()),
        typo: own.replace(/collected|questions|earlier/, (word) => word.slice(0, 3) + word.slice(4)),
      };
      const named = Object.entries(copies).map(([kind, text]) => [`${topic}-${step}-${kind}.txt`, text + quoted]);
      const docs = named.map(([name]) => name);
      files.push(...named);
      threads.push({ docs, parentDocs });
      [quoted, parentDocs] = [`\n${own}${quoted}`, docs];
    }
  }
  // A fixed shuffle, in which many children come before their parents.
  return { files: files.map((_, index) => files[(index * 29) % files.length]), threads: describeThreads(threads) };
}

/** The rows of `threads --json`, as sorted lines. */
export const describeThreads = (threads) =>
  threads.map(({ docs, parentDocs }) => `${docs.toSorted()} < ${parentDocs.toSorted()}`).sort();
