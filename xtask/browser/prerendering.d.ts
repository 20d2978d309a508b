// Chromium has this, and TypeScript's DOM library does not.
interface Document {
  readonly prerendering?: boolean;
}
