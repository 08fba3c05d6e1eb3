/** The sender and the recipient, as the mail server reports them. */
export interface Envelope {
  /** Empty for the null sender. */
  sender: string;
  recipient: string;
  /** The mail server's id, the same on each retry. */
  queueId?: string | undefined;
}

/** What grouping and threading read of a mail. Absent texts are empty. */
export interface Mail {
  from: { name: string; address: string };
  subject: string;
  /** The body as plain text with LF line ends, HTML converted. */
  text: string;
  /** A checksum for each attachment. */
  attachments: string[];
  attachmentNames: string[];
  /** A checksum for each picture in the text. */
  pictures: string[];
  /** The targets of HTML links whose text does not display them. */
  links: string[];
  /** The bytes of the attached mail, if there is exactly one. */
  attachedMail: Buffer | undefined;
  /** The decoded To and Cc headers. */
  recipients: string;
  /** True if it was read from a text that a mail client saved, which has no MIME structure. */
  isSavedText: boolean;
  /** Without brackets. */
  messageId: string;
  /** The ids of its ancestors, its parent last. */
  references: string[];
  date: number | undefined;
  /** The first header of each lower-case name, unfolded and otherwise as written. */
  headers: Map<string, string>;
  /** Equal for exact copies: the same subject and content. */
  exact: string;
}
