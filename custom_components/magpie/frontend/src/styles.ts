import { css } from "lit";

/** What every card shares. All colours come from the theme. */
export const shared = css`
  :host {
    display: block;
    --ink: var(--primary-text-color);
    --soft: var(--secondary-text-color);
    --line: var(--divider-color);
    --paper: var(--ha-card-background, var(--card-background-color));
    --wash: color-mix(in srgb, var(--ink) 5%, transparent);
  }
  * { box-sizing: border-box; }
  h2, h3, p, dl, dd, ul, ol, pre { margin: 0; padding: 0; }
  ul, ol { list-style: none; }
  h3 { font-size: 1em; font-weight: 500; }
  svg.icon { width: 20px; height: 20px; flex: none; fill: currentColor; }
  a { color: var(--primary-color); font-weight: 500; text-decoration: none; }
  :focus-visible { outline: 2px solid var(--primary-color); outline-offset: -2px; }

  .neutral { --tone: var(--soft); }
  .accent { --tone: var(--primary-color); }
  .good, .up { --tone: var(--success-color); }
  .warning { --tone: var(--warning-color); }
  .bad, .down { --tone: var(--error-color); }
  /* Mixed with the text's colour, a tone stays readable on light and on dark. */
  .up, .down, .toned, .small.toned, .chip { color: color-mix(in srgb, var(--tone) 70%, var(--ink)); }
  .soft { color: var(--soft); }
  .small { color: var(--soft); font-size: 0.86em; }
  .strong { font-weight: 500; }
  .number { font-variant-numeric: tabular-nums; text-align: end; white-space: nowrap; }
  .clip { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
  .prose { white-space: pre-line; }
  .stack { display: flex; flex-direction: column; gap: 16px; }
  .stack.tight { gap: 8px; }
  .row { display: flex; align-items: center; gap: 8px; }
  .wrap { flex-wrap: wrap; }
  .grow { flex: 1; min-width: 0; }
  .ruled { border-top: 1px solid var(--line); padding-top: 16px; }

  .chip {
    display: inline-flex; align-items: center; gap: 4px; flex: none;
    padding: 0 8px; border-radius: 11px;
    background: color-mix(in srgb, var(--tone) 14%, transparent);
    font-size: 12px; font-weight: 500; line-height: 22px; white-space: nowrap;
  }
  .chip svg.icon { width: 14px; height: 14px; }
  .disc {
    display: grid; place-items: center; flex: none; width: 36px; height: 36px; border-radius: 50%;
    background: color-mix(in srgb, var(--tone) 18%, transparent); color: var(--tone);
  }
  .swatch { flex: none; width: 10px; height: 10px; border-radius: 50%; background: var(--colour); }

  .stats { display: grid; gap: 12px 16px; grid-template-columns: repeat(auto-fill, minmax(92px, 1fr)); }
  .stats dt { color: var(--soft); font-size: 0.86em; }
  .stats dd { overflow-wrap: normal; font-weight: 500; }
  .stats dd.small { font-weight: 400; font-size: 0.86em; }

  .alert {
    display: flex; gap: 12px; padding: 12px; border-radius: 8px;
    background: color-mix(in srgb, var(--tone) 12%, transparent);
  }
  .alert > svg.icon { color: var(--tone); }
  .alert .button { margin: 0 -16px -8px; }
  .empty { display: grid; justify-items: center; gap: 8px; padding: 24px 16px; color: var(--soft); text-align: center; }
  .empty svg.icon { width: 32px; height: 32px; opacity: 0.6; }
  .skeleton div { height: 16px; margin: 12px 0; border-radius: 8px; background: var(--wash); }
  .skeleton div:last-child { width: 60%; }

  button, select, input { font: inherit; color: inherit; }
  button { padding: 0; border: 0; background: none; text-align: start; cursor: pointer; }
  button:disabled { opacity: 0.4; cursor: default; }
  .button {
    display: inline-flex; align-items: center; justify-content: center; gap: 8px;
    min-height: 40px; padding: 0 16px; border-radius: 28px; white-space: nowrap;
    color: var(--primary-color); font-weight: 500;
  }
  .button:hover:enabled { background: color-mix(in srgb, var(--primary-color) 10%, transparent); }
  .button.filled { background: color-mix(in srgb, var(--tone) 88%, black); color: white; outline-offset: 2px; }
  .button.filled:hover:enabled { background: color-mix(in srgb, var(--tone) 75%, black); }
  select, input {
    width: 100%; min-width: 0; height: 40px; padding: 0 8px;
    border: 1px solid var(--line); border-radius: 8px; background: var(--paper);
  }
  .select { position: relative; display: block; min-width: 0; }
  .select select { padding-inline: 12px 28px; appearance: none; text-overflow: ellipsis; cursor: pointer; }
  .select svg.icon { position: absolute; inset-inline-end: 6px; top: calc(50% - 10px); color: var(--soft); pointer-events: none; }
  progress { display: block; width: 100%; height: 8px; margin: 4px 0; overflow: hidden; border: 0; border-radius: 4px; appearance: none; background: var(--line); }
  progress::-webkit-progress-bar { background: none; }
  progress::-webkit-progress-value { background: var(--primary-color); }
  progress::-moz-progress-bar { background: var(--primary-color); }
  summary { cursor: pointer; padding: 4px 0; }

  table { width: 100%; border-collapse: collapse; }
  th { color: var(--soft); font-size: 0.86em; font-weight: 400; text-align: start; }
  th, td { padding: 2px 6px; }
  td.name { white-space: nowrap; }
  :is(th, td):first-child { padding-inline-start: 0; }
  :is(th, td):last-child { padding-inline-end: 0; }
`;
