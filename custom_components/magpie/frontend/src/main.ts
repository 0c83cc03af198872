// Home Assistant replaces the element registry as it loads. Nothing may be declared before that.
await customElements.whenDefined("home-assistant");
// The bundle can arrive twice, as an extra module and as a dashboard resource of another version.
if (!window.magpieLoaded) {
  window.magpieLoaded = true;
  await import("./register");
}

export {};
