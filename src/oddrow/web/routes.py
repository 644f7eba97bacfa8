"""What the page can ask for. A change is answered only once it is on the disk."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from typing import Annotated, Any, Literal

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route

from oddrow.errors import InputError, OddrowError, refuse_unless
from oddrow.terminal import inert
from oddrow.triage.rendering import rendered
from oddrow.triage.review.session import Session
from oddrow.triage.review.standing import STATES
from oddrow.triage.verdicts.entries import Entry
from oddrow.triage.verdicts.making import can_be_a_rule, rule_on, verdict_on
from oddrow.web.view import Case, Count, Place, View

_LONGEST_NOTE, _MOST_DAYS = 2000, 3650
_RULE_DAYS = 30  # unless the user chooses otherwise, so that a forgotten rule does not silence for ever


class _About(msgspec.Struct, kw_only=True):
    """A case, as the page numbered it."""

    at: Count
    incident: Count = 0
    row: Count = 0
    note: Annotated[str, msgspec.Meta(max_length=_LONGEST_NOTE)] = ""


class _Verdict(_About):
    verdict: Literal["anomaly", "normal"]


class _Rule(_About):
    columns: list[Count] | None = None  # places among the case's; None for the likeliest
    days: Annotated[int, msgspec.Meta(ge=0, le=_MOST_DAYS)] = _RULE_DAYS  # 0 for no end


class _Id(msgspec.Struct):
    id: str


def application(session: Session, token: str) -> Starlette:
    pages = _Pages(session)
    routes = [
        Route("/", pages.page),
        Route("/pulse", pages.pulse),
        Route("/review.js", _script),
        _action("/verdict", _Verdict, pages.mark),
        _action("/preview", _Rule, pages.preview),
        _action("/rule", _Rule, pages.expect),
        _action("/remove", _Id, pages.remove),
        _action("/restore", _Id, pages.restore),
        _action("/refit", dict, pages.refit),
    ]
    refusals = dict.fromkeys((OddrowError, OSError, msgspec.DecodeError, UnicodeError), _refusal)
    return Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=refusals)


def _action[Asked](path: str, kind: type[Asked], act: Callable[[Asked], Response]) -> Route:
    async def answer(request: Request) -> Response:
        return await run_in_threadpool(act, msgspec.json.decode(await request.body(), type=kind))

    return Route(path, answer, methods=["POST"])


def _refusal(request: Request, error: Exception) -> Response:
    status = 500 if isinstance(error, OSError) else 400
    return PlainTextResponse(inert(str(error)).encode(errors="backslashreplace"), status)


def _script(request: Request) -> Response:
    return Response(files("oddrow.web").joinpath("review.js").read_bytes(), media_type="text/javascript")


def _html(template: str, **facts: Any) -> Response:
    return HTMLResponse(rendered("oddrow.web", template, **facts))


@dataclass(frozen=True)
class _Pages:
    session: Session

    def page(self, request: Request) -> Response:
        session, place = self.session, msgspec.convert(dict(request.query_params), Place, strict=False)
        pulse, view = self._pulse(), None
        if session.editions:
            edition = session.edition(place.at)
            if edition is None:  # the numbers of one edition mean nothing in another
                edition, place = session.editions[-1], msgspec.structs.replace(place, incident=0, row=0)
            view = View(edition, session.standing(edition), place)
        return _html("review.html", session=session, view=view, pulse=pulse, states=STATES)

    def pulse(self, request: Request) -> Response:
        return JSONResponse(self._pulse())

    def mark(self, asked: _Verdict) -> Response:
        case = self._case(asked)
        docket, about = case.docket, f"{case.title}: {case.why.reasons}"
        entry = verdict_on(docket.model, docket.index, case.rows, asked.verdict, docket.context_of, about, asked.note)
        return self._added(entry)

    def preview(self, asked: _Rule) -> Response:
        case, edition = self._case(asked), self.session.edition(asked.at)
        assert edition is not None
        chosen = self._chosen(case, asked)
        rule = rule_on(chosen, asked.days or None) if can_be_a_rule(chosen) else None
        preview = rule and self.session.standing(edition).preview(rule)
        return _html("rule.html", case=case, chosen=chosen, days=asked.days, rule=rule, preview=preview)

    def expect(self, asked: _Rule) -> Response:
        return self._added(rule_on(self._chosen(self._case(asked), asked), asked.days or None, asked.note))

    def remove(self, asked: _Id) -> Response:
        self.session.remove(asked.id)
        return Response()

    def restore(self, asked: _Id) -> Response:
        self.session.restore(asked.id)
        return Response()

    def refit(self, asked: object) -> Response:
        refuse_unless(self.session.ask_for_refit(), "wait for the work that is under way")
        return Response()

    def _pulse(self) -> dict[str, Any]:
        """What a tab needs to tell whether it is out of date."""
        work = self.session.work  # first: an edition is published before its work ends
        latest = self.session.editions[-1].number if self.session.editions else 0
        return work._asdict() | {"latest": latest, "verdicts": self.session.file.read().stamp}

    def _case(self, asked: _About) -> Case:
        if (edition := self.session.edition(asked.at)) is None:
            raise InputError("this tab shows the incidents of an earlier model; load it again")
        return Case.of(edition.docket, asked.incident, asked.row)

    def _chosen(self, case: Case, asked: _Rule) -> dict[str, str]:
        names = list(case.cells)
        chosen = (
            case.likely_rule if asked.columns is None else [one for at, one in enumerate(names) if at in asked.columns]
        )
        return {name: case.cells[name] for name in chosen}

    def _added(self, entry: Entry) -> Response:
        self.session.file.add(entry)
        return JSONResponse({"id": entry.id})
