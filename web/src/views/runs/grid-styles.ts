import { css } from "lit";

export const ROW_HEIGHT = 28;

export const gridStyles = css`
  :host {
    display: grid;
    grid-template: minmax(0, 1fr) / minmax(0, 1fr);
    min-height: 0;
  }
  .scrolls {
    overflow: auto;
    overflow-anchor: none;
    /* With a ground of its own it is scrolled without being painted again. */
    background: var(--surface);
    will-change: scroll-position;
    /* What takes the focus must not lie under the headings or the names. */
    scroll-padding: 64px 0 0 var(--name-width);
  }
  table {
    min-width: 100%;
    border-collapse: separate;
    border-spacing: 0;
    table-layout: fixed;
  }
  /* They stand for the rows that are out of sight. */
  tbody::before,
  tbody::after {
    display: table-row;
    height: var(--above);
    content: "";
  }
  tbody::after {
    height: var(--below);
  }
  /* Or each step of a scroll would restyle every cell. */
  tbody > tr {
    --above: 0;
    --below: 0;
  }
  thead {
    position: sticky;
    top: 0;
    z-index: 2;
    background: var(--surface);
  }
  tr > :first-child {
    position: sticky;
    left: 0;
    z-index: 1;
    background: var(--surface);
  }
  th,
  td {
    padding: 0 8px;
  }
  /* Numbers always fit, and a clip for each would slow the scrolling. */
  th,
  td.text {
    overflow: hidden;
    text-overflow: ellipsis;
  }
  tbody :is(th, td) {
    height: ${ROW_HEIGHT}px;
  }
  tbody tr.pointed > * {
    background: var(--hover);
  }
  .gap {
    padding: 0;
  }
  .text {
    text-align: left;
  }
  thead td {
    border-top: 0;
  }
  th[scope="colgroup"] {
    height: 22px;
    border-bottom: 1px solid var(--line);
    border-left: 8px solid var(--surface);
    padding-left: 0;
    text-align: left;
  }
  thead tr:last-child > * {
    height: 40px;
    border-bottom: 1px solid var(--line);
  }
  thead button.link {
    max-height: 36px;
    overflow: hidden;
    color: inherit;
    text-align: inherit;
    vertical-align: middle;
  }
  th[aria-sort] {
    color: var(--text);
    font-weight: 600;
  }
  .name {
    display: flex;
    align-items: center;
    gap: 4px;
  }
  .name input {
    flex: none;
  }
  tbody button.link {
    white-space: nowrap;
  }
  button.badge {
    display: inline-block;
    height: 20px;
    border: 0;
    vertical-align: middle;
  }
  button.badge:hover {
    text-decoration: underline;
  }
  button.badge.good {
    background: none;
    color: var(--good);
  }
  .fault {
    color: var(--alarm);
  }
`;
