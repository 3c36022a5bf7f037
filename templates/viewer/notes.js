// Review notes. Each is stored by itself, so that one tab never writes over another's.
// Where the browser allows no storage, they last for the visit.
class Notes {
  constructor(run) {
    this.prefix = `flipwatch-note/${run}/`;
    this.formerKey = `flipwatch-notes-${run}`;
    this.unstored = {};
  }

  load() {
    const stored = {};
    try {
      // An earlier viewer kept all of a run's notes under one key.
      Object.assign(stored, JSON.parse(localStorage.getItem(this.formerKey)));
      for (const key of Object.keys(localStorage).filter((each) => each.startsWith(this.prefix)).sort()) {
        stored[key.slice(this.prefix.length)] = JSON.parse(localStorage.getItem(key));
      }
    } catch { /* no storage */ }
    return { ...stored, ...this.unstored };
  }

  set(id, feedback) {
    const review = { run_id: id, feedback, timestamp: new Date().toISOString() };
    try {
      localStorage.setItem(this.prefix + id, JSON.stringify(review));
      delete this.unstored[id];
    } catch {
      this.unstored[id] = review;
    }
  }

  box(id) {
    const label = "Your note on this trial";
    const box = el("textarea", { "aria-label": label, placeholder: label, "data-note": id });
    box.value = this.load()[id]?.feedback ?? "";
    box.addEventListener("input", () => this.set(id, box.value));
    return box;
  }

  // Shows what another tab wrote, before typing here could replace it.
  refresh() {
    const all = this.load();
    for (const box of document.querySelectorAll("[data-note]")) box.value = all[box.dataset.note]?.feedback ?? "";
  }

  download() {
    const reviews = Object.values(this.load()).filter((review) => review.feedback);
    const text = JSON.stringify({ reviews, status: "complete" }, null, 2);
    const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
    el("a", { href, download: "feedback.json" }).click();
  }
}
