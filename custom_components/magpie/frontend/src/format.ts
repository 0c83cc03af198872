/** Numbers and times as the user's profile asks for them. What is unknown is a dash, never 0. */

import type { Hass } from "./data/hass";

type Numeric = string | number | null | undefined;
type Moment = string | number;

export const UNKNOWN = "—";

const NUMBER_LOCALES: Record<string, string> = {
  comma_decimal: "en-US",
  decimal_comma: "de",
  space_comma: "fr",
  quote_decimal: "de-CH",
  none: "en-US",
};
const UNITS = [
  ["day", 86_400],
  ["hour", 3_600],
  ["minute", 60],
] as const;

export class Format {
  readonly timeZone: string | undefined;
  private readonly numbers = new Map<string, Intl.NumberFormat>();
  private readonly dates = new Map<string, Intl.DateTimeFormat>();

  constructor(
    private readonly hass: Pick<Hass, "locale" | "config">,
    private readonly currency: string,
  ) {
    this.timeZone = hass.locale.time_zone === "server" ? hass.config.time_zone : undefined;
  }

  /** For amounts that are not in the portfolio's currency. */
  inCurrency(currency: string): Format {
    return currency === this.currency ? this : new Format(this.hass, currency);
  }

  number(value: Numeric, options: Intl.NumberFormatOptions = {}): string {
    if (value === null || value === undefined) return UNKNOWN;
    const format = cached(this.numbers, options, () => {
      const { number_format: choice, language } = this.hass.locale;
      const locale = choice === "system" ? undefined : (NUMBER_LOCALES[choice] ?? language);
      const grouping = choice === "none" ? { useGrouping: false } : {};
      return new Intl.NumberFormat(locale, { ...grouping, ...options });
    });
    return format.format(Number(value));
  }

  money(value: Numeric, options: Intl.NumberFormatOptions = {}): string {
    if (value === null || value === undefined) return UNKNOWN;
    const { currency = this.currency, ...rest } = options;
    // Stablecoins have no ISO code, and Intl refuses them.
    if (/^[A-Z]{3}$/.test(currency)) {
      return this.number(value, { style: "currency", currency, ...rest });
    }
    return `${this.number(value, { ...decimals(2), ...rest })} ${currency}`;
  }

  gain(value: Numeric): string {
    return this.money(value, { signDisplay: "exceptZero" });
  }

  /** A coin may cost a fraction of a cent. */
  price(value: Numeric): string {
    const magnitude = Math.floor(Math.log10(Number(value) || 1));
    return this.money(value, decimals(Math.min(12, Math.max(2, 3 - magnitude))));
  }

  /** What models cost is in dollars, and often less than a cent. */
  dollars(value: Numeric): string {
    const small = Number(value) > 0 && Number(value) < 0.01;
    return this.money(value, { currency: "USD", ...(small && { maximumSignificantDigits: 2 }) });
  }

  volume(value: Numeric): string {
    return this.number(value, { maximumFractionDigits: Number(value) < 100 ? 8 : 2 });
  }

  percent(value: Numeric, digits = 0, options: Intl.NumberFormatOptions = {}): string {
    const fraction = value === null || value === undefined ? null : Number(value) / 100;
    return this.number(fraction, { style: "percent", ...decimals(digits), ...options });
  }

  /** A fraction from 0 to 1, as a percentage. */
  share(fraction: Numeric): string {
    return this.number(fraction, { style: "percent" });
  }

  change(percent: Numeric, digits = 2): string {
    return this.percent(percent, digits, { signDisplay: "exceptZero" });
  }

  /** "3 trades", "1 trade". */
  count(value: number, noun: string): string {
    return `${this.number(value)} ${noun}${value === 1 ? "" : "s"}`;
  }

  duration(seconds: number | null | undefined): string {
    if (seconds === null || seconds === undefined) return UNKNOWN;
    const [unit, size] = UNITS.find(([, length]) => seconds >= length) ?? ["second", 1];
    return this.count(Math.round((10 * seconds) / size) / 10, unit);
  }

  date(moment: Moment): string {
    return this.moment(moment, { day: "numeric", month: "short", ...this.year(moment) });
  }

  /** Candles are dated in UTC, so a period of them is too. */
  period(start: Moment, end: Moment): string {
    const day = (moment: Moment) => this.moment(moment, { dateStyle: "medium", timeZone: "UTC" });
    return `${day(start)} – ${day(end)}`;
  }

  time(moment: Moment): string {
    return this.moment(moment, { timeStyle: "short" });
  }

  dateTime(moment: Moment): string {
    return `${this.date(moment)}, ${this.time(moment)}`;
  }

  /** The time alone for today, and otherwise with its date. */
  when(moment: Moment): string {
    return this.isToday(moment) ? this.time(moment) : this.dateTime(moment);
  }

  isToday(moment: Moment): boolean {
    return this.date(moment) === this.date(Date.now() / 1000);
  }

  /** How long until a moment: "in 3 hours". */
  until(moment: Moment): string {
    const seconds = (toDate(moment).getTime() - Date.now()) / 1000;
    const [unit, size] = UNITS.find(([, length]) => seconds >= length) ?? [];
    if (unit) return `in ${this.count(Math.round(seconds / size), unit)}`;
    return seconds > 0 ? "in under a minute" : "due now";
  }

  moment(moment: Moment, options: Intl.DateTimeFormatOptions): string {
    const format = cached(this.dates, options, () => {
      const { time_format: choice, language } = this.hass.locale;
      const system = new Intl.DateTimeFormat(undefined, { hour: "numeric" }).resolvedOptions();
      const hourCycle = ({ 12: "h12", 24: "h23", system: system.hourCycle } as const)[choice];
      return new Intl.DateTimeFormat(language, { timeZone: this.timeZone, hourCycle, ...options });
    });
    return format.format(toDate(moment));
  }

  private year(moment: Moment): Intl.DateTimeFormatOptions {
    const year = { year: "numeric" } as const;
    return this.moment(moment, year) === this.moment(Date.now() / 1000, year) ? {} : year;
  }
}

/** The class that colours a change. One that rounds to nothing has none. */
export function trend(value: Numeric): string {
  if (Math.abs(Number(value ?? 0)) < 0.005) return "";
  return Number(value) > 0 ? "up" : "down";
}

export function coin(pair: string): string {
  return pair.split("/")[0] ?? pair;
}

function decimals(digits: number): Intl.NumberFormatOptions {
  return { minimumFractionDigits: digits, maximumFractionDigits: digits };
}

function toDate(moment: Moment): Date {
  return new Date(typeof moment === "number" ? moment * 1000 : moment);
}

function cached<T>(cache: Map<string, T>, options: object, make: () => T): T {
  const key = JSON.stringify(options);
  const made = cache.get(key) ?? make();
  cache.set(key, made);
  return made;
}
