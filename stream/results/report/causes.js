// What stands behind most flagged records. Each name narrows the lists, in which it has at least one record.

function narrowTo(cause) {
  view.cause = cause;
  byId("search").value = "";
  view.list = entriesOf("incidents").length ? "incidents" : "records";
  showList();
  choose(listed().at(0));
  entryRows()[0].focus({ preventScroll: true });
  byId("list-card").scrollIntoView({ block: "nearest" });
}

function showCauses() {
  for (const { kind, title, counts } of data.causes) {
    const rows = counts.map(([name, count]) => {
      const link = Object.assign(button("button", () => narrowTo([title, name]), name || "(empty)"), { title: name });
      const bar = element("div.bar");
      bar.style.width = `${(100 * count) / counts[0][1]}%`;
      const share = element("td.number.soft", percent(count, data.counts.flagged));
      return element("tr", element("td", link), element("td", bar), element("td.number", whole(count)), share);
    });
    const table = element(`table.bars.${kind === "template" ? "long" : ""}`, element("tbody", ...rows));
    const card = element("section", headline(title, `behind most flagged ${noun()}s`), table);
    card.dataset.kind = kind;
    byId("causes").append(card);
  }
}
