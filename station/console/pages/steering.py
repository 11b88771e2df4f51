"""Holding the line and setting the lot, from the live page and through the API."""

from typing import Annotated

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel, ConfigDict, StrictBool

from station.console.access import Operator
from station.console.language import N_, _
from station.console.rendering import redirect
from station.console.site import Here
from station.control.steering import Lot
from station.errors import InputError

router = APIRouter()


class Hold(BaseModel):
    model_config = ConfigDict(extra="forbid")
    on: StrictBool


class CurrentLot(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    lot: Lot | None


@router.put("/api/v1/hold")
def hold(site: Here, user: Operator, wanted: Hold) -> Hold:
    """Send every slab to the manual lane, or release them."""
    with site.steering("hold", on=wanted.on, by=user.name):
        site.record(user, N_("Sent every slab to the manual lane") if wanted.on else N_("Released the hold"))
    return wanted


@router.put("/api/v1/lot")
def set_lot(site: Here, user: Operator, wanted: CurrentLot) -> CurrentLot:
    """Name the block or order of the slabs from now on. Null ends the lot."""
    if (lot := wanted.lot or None) and any(character < " " for character in lot):
        raise InputError(_("A lot's name is one line of text. Take out line breaks and tabs."))
    with site.steering("set_lot", lot=lot, by=user.name):
        site.record(user, N_("Set the lot to %(lot)s") if lot else N_("Ended the lot"), lot=lot or "")
    return CurrentLot(lot=lot)


@router.post("/live/hold")
def hold_form(site: Here, user: Operator, on: Annotated[bool, Form()]) -> Response:
    hold(site, user, Hold(on=on))
    return redirect("/")


@router.post("/live/lot")
def lot_form(site: Here, user: Operator, lot: Annotated[Lot, Form()] = "") -> Response:
    set_lot(site, user, CurrentLot(lot=lot))
    return redirect("/")
