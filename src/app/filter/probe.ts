// The receiving end of doctor's probe, which travels the real route to the filter and ends there.
import { StateRepository } from "../../store/state.ts";
import type { Outcome } from "../../telemetry/events.ts";
import { computeHash } from "../../util/hash.ts";
import { MINUTE } from "../../util/time.ts";
import type { Adapters } from "../adapters.ts";

const getProbeKey = (messageId: string): string => `probe:${computeHash([messageId])}`;

/** It takes a claim too, so that it fails wherever a real mail would. */
export async function acknowledgeProbe({ store, now }: Adapters, messageId: string): Promise<Outcome> {
  await store.write(async (sql) => {
    (await sql.claim()).release();
    const states = new StateRepository(sql);
    states.setState(getProbeKey(messageId), true, now() + MINUTE);
    states.save(sql);
  });
  return { doc: "", group: "", action: "hold", reason: "probe" };
}

export async function hasProbeArrived({ store, now }: Adapters, messageId: string): Promise<boolean> {
  const states = new StateRepository(store);
  await states.load([getProbeKey(messageId)]);
  return states.getState(getProbeKey(messageId), now()) === true;
}
