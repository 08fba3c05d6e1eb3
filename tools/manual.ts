// The man page and the shell completion, both generated from the command definitions.
import type { Command } from "commander";

const escapeRoff = (text: string): string =>
  text.replaceAll("\\", "\\e").replaceAll("-", "\\-").replace(/^[.']/gm, "\\&$&");
const renderEntry = (term: string, text: string): string[] => [".TP", `\\fB${escapeRoff(term)}\\fR`, escapeRoff(text)];

/** Commander stores added help text only as an event listener, so this parses the help output. */
function getExamples(command: Command): string[] {
  let help = "";
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  const examples = help.split(/^Examples?:\n/m)[1] ?? "";
  return examples.split("\n").flatMap((line) => line.trim() || []);
}

function renderSection(command: Command): string[] {
  return [
    `.SS ${escapeRoff(`${command.name()} ${command.usage()}`)}`,
    escapeRoff(`${command.description().replace(/^./, (letter) => letter.toUpperCase())}.`),
    ...command.options.flatMap(({ flags, description }) => renderEntry(flags, description)),
    ".PP",
    ".EX",
    ...getExamples(command).map((example) => escapeRoff(`$ ${example}`)),
    ".EE",
  ];
}

export function renderManPage(program: Command): string {
  const lines = [
    `.TH BULKDOZER 1 "" "Bulkdozer ${program.version()}"`,
    ".SH NAME",
    `bulkdozer \\- ${escapeRoff(program.description())}`,
    ".SH SYNOPSIS",
    `\\fBbulkdozer\\fR ${escapeRoff(program.usage())}`,
    ".SH COMMANDS",
    ...program.commands.flatMap(renderSection),
    ".SH FILES",
    ...renderEntry("/etc/bulkdozer/config.toml", "The settings. BULKDOZER_CONFIG names another file."),
    ...renderEntry("/etc/exim4/bulkdozer-recipients", "The addresses whose mail is filtered."),
    ...renderEntry("/var/lib/bulkdozer", "The store, with the held mail."),
    ...renderEntry("/usr/share/doc/bulkdozer", "The manual."),
  ];
  return `${lines.join("\n")}\n`;
}

export function renderBashCompletion(program: Command): string {
  const listFlags = ({ options }: Command): string =>
    [...options.flatMap(({ long }) => long ?? []), "--help"].join(" ");
  const cases = program.commands.map((command) => `      ${command.name()}) words="${listFlags(command)}" ;;`);
  return `_bulkdozer() {
  local words=
  if ((COMP_CWORD == 1)); then
    words="${program.commands.map((command) => command.name()).join(" ")} ${listFlags(program)}"
  elif [[ $2 == -* ]]; then
    case \${COMP_WORDS[1]} in
${cases.join("\n")}
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}
complete -o default -F _bulkdozer bulkdozer
`;
}
