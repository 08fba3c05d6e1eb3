// Whether a measurement has become clearly worse than the worst that the recipient was told.
import type { Measurement } from "../grouping/result.ts";

/** Values are scores: the measurement on a scale where higher is worse. */
export interface MeasurementLog {
  key: string;
  worstReported: number;
  recent: number[];
}

const MAX_MEASUREMENT_COUNT = 8;
const RECENT_COUNT = 8;
const MIN_PERCENTAGE_POINTS = 2;
/** A fall by a factor of three, on the logarithmic scale. */
const JITTER_SCORE = Math.log10(3);
/** Rounding must not keep an exact factor of ten from counting. */
const TENFOLD_SCORE = 0.9999;
/** Durations and sizes differ from request to request, so two earlier values do not show that one is steady. */
const MIN_SAMPLE_COUNT = { percentage: 1, count: 1, size: 3, duration: 3 };

const isBoundedPercentage = ({ kind, value }: Measurement): boolean => kind === "percentage" && value <= 100;

function computeScore(measurement: Measurement): number {
  const { value, isLowerWorse } = measurement;
  if (isBoundedPercentage(measurement)) return isLowerWorse ? 100 - value : value;
  return Number(((isLowerWorse ? -1 : 1) * Math.log10(Math.max(1, value))).toFixed(5));
}

/** The two scales of a percentage that can pass 100, such as CPU use, are not compared with each other. */
const getLogKey = (measurement: Measurement): string => `${measurement.key}${Number(isBoundedPercentage(measurement))}`;

/** A value jitters if it has fallen back markedly, unless it is a percentage whose `rise` exceeds that fall. */
function isSteady(recent: number[], measurement: Measurement, rise: number): boolean {
  let peak = -Infinity;
  for (const score of recent) {
    peak = Math.max(peak, score);
    const limit = isBoundedPercentage(measurement) ? Math.max(rise, (100 - peak) / 4) : JITTER_SCORE;
    if (peak - score > limit) return false;
  }
  return recent.length >= MIN_SAMPLE_COUNT[measurement.kind];
}

export function hasEscalated(logs: MeasurementLog[], measurements: Measurement[]): boolean {
  return measurements.some((measurement) => {
    const log = logs.find(({ key }) => key === getLogKey(measurement));
    if (!log) return false;
    const [score, isPercentage] = [computeScore(measurement), isBoundedPercentage(measurement)];
    const rise = score - log.worstReported;
    if (isPercentage && score === 100) return rise >= MIN_PERCENTAGE_POINTS;
    const step = isPercentage ? Math.max(MIN_PERCENTAGE_POINTS, (100 - log.worstReported) / 2) : TENFOLD_SCORE;
    return rise >= step && isSteady(log.recent, measurement, rise);
  });
}

export function updateMeasurements(
  logs: MeasurementLog[],
  measurements: Measurement[],
  isReported: boolean,
): MeasurementLog[] {
  const updated = measurements.slice(0, MAX_MEASUREMENT_COUNT).map((measurement): MeasurementLog => {
    const [key, score] = [getLogKey(measurement), computeScore(measurement)];
    const { worstReported = score, recent = [] } = logs.find((log) => log.key === key) ?? {};
    return {
      key,
      worstReported: isReported ? Math.max(worstReported, score) : worstReported,
      recent: [...recent, score].slice(-RECENT_COUNT),
    };
  });
  const absent = logs.filter((log) => !updated.some(({ key }) => key === log.key));
  return [...updated, ...absent].slice(0, MAX_MEASUREMENT_COUNT);
}
