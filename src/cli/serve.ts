import { type CommandDefinition, createStopSignal, defineCommand, withServices } from "./define.ts";

export const defineServe: CommandDefinition = (program) => {
  defineCommand(
    program,
    "serve",
    "run the filter as a server, and send bulks when they are due",
    "bulkdozer serve --lmtp /run/bulkdozer/lmtp.sock",
    "bulkdozer serve --smtp 127.0.0.1:2525",
  )
    .option("--lmtp <socket>", "take mail by LMTP on this Unix socket")
    .option("--smtp <host:port>", "take mail by SMTP, from loopback and the setting networks")
    .action(async ({ lmtp, smtp }: { lmtp?: string; smtp?: string }) => {
      const { createEndpointType, parseValue } = await import("../config/values.ts");
      const addresses = [lmtp, smtp && parseValue(createEndpointType(2525), smtp, "--smtp")].flatMap(
        (address) => address || [],
      );
      if (addresses.length === 0) throw new Error("give --lmtp or --smtp");
      const stop = createStopSignal();
      await withServices(
        async (services) => (await import("../app/filter/serve.ts")).runServer(services, addresses, stop),
        {
          resident: true,
          lenient: true,
        },
      );
    });
};
