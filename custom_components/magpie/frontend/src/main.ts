// Home Assistant replaces the element registry as it loads. Nothing may be declared before that.
await customElements.whenDefined("home-assistant");
await import("./register");

export {};
