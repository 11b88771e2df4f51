"""The dependencies that give a route its signed-in user, and refuse those whose role is too low."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from station.console.language import N_, _
from station.records.users import Role, User

ROLE_WORDS: dict[Role, str] = {"viewer": N_("Viewer"), "operator": N_("Operator"), "engineer": N_("Engineer")}


def _with_role(role: Role) -> Callable[[Request], Awaitable[User]]:
    async def signed_in(request: Request) -> User:
        user: User | None = request.state.user
        if user is None:
            raise HTTPException(401, _("Sign in first."))
        if not user.may(role):
            raise HTTPException(403, _("This needs the role %(role)s. Sign in as such.", role=_(ROLE_WORDS[role])))
        return user

    return signed_in


Operator = Annotated[User, Depends(_with_role("operator"))]  # Or an engineer.
Engineer = Annotated[User, Depends(_with_role("engineer"))]
