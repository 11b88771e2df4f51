"""The console's parts. Every module here is one, and is found without being listed anywhere.

    router = APIRouter()
    TAB = Tab(N_("History"), "/history", order=30)  # Live 10, Review 20, Reports 40, Learning 50, Models 60.

    @router.get("/history")
    def history(request: Request, site: Here) -> Response:
        return render(request, "history/list.html", rows=...)

    @router.post("/history/note")
    def note(site: Here, user: Operator, note: Annotated[str, Form(max_length=200)]) -> Response:
        site.record(user, N_("Noted %(note)s"), note=note)
        return redirect("/history", _("Saved."))

- `station.console.site` has `Here` (`.config`, `.state_dir`, `.ask`, `.record`, `.jobs`, `.feed`) and `Tab`;
  `access` has `Operator` and `Engineer`; `rendering` has `render`, `fragment` and `redirect`, and lists the templates'
  filters; `language` has `_`, `ngettext` and `N_`.
- The gate in front of all routes refuses cross-site requests, bodies over 1 MB, and changes by anyone who is not
  signed in. Forms need no token. A route that blocks is a plain `def`.
- Raise `InputError` (400) or `HTTPException`. A form's error is shown on the page that sent it, and under `/api/` it
  is `{"error": "..."}`. Routes under `/api/v1/` are listed in `/api/v1/openapi.json`, and belong in docs/api.md.
- Templates are `templates/<part>/*.html`. They extend `base.html` (blocks `title`, `head`, `main`) and import
  `parts.html` as `ui`. `static/console.css` has the shared look, and `static/<part>.css` and `.js` a part's own.
- The content security policy allows no inline script and no `style=`: draw bars with SVG attributes or `<meter>`.
  Scripts take their text from `data-` attributes. `static/console.js` lists what pages get for free.
- Write text as `_("Slab %(number)s", number=7)`, in templates and in Python, and a percent sign as `%%`. Its Turkish
  goes in `locales/tr/<part>.po`, which is read as it is. tests/console/test_language.py lists what is missing.
"""
