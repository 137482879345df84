"""A Runtime's own auth that is stricter than the proxy: by user and `org`, with `read_only`."""

import os

import jwt
from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def authenticate(authorization: str | None):
    token = (authorization or "").removeprefix("Bearer ")
    if token == os.environ["PROXY_KEY"]:
        return {"identity": "threadgate", "permissions": ["threadgate"]}
    try:
        claims = jwt.decode(token, jwt.Key.load(os.environ["SECRET"], "HS256"))
    except jwt.PyJWTError:
        raise Auth.exceptions.HTTPException(401) from None
    permissions = [] if claims.get("read_only") else ["write"]
    return {"identity": claims["sub"], "org": claims["org"], "permissions": permissions}


@auth.on.threads
async def own_threads(ctx, value):
    if "threadgate" in ctx.permissions:
        return None
    if "write" not in ctx.permissions and ctx.action not in ("read", "search"):
        return False
    own = {"owner": ctx.user.identity, "org": ctx.user.org}
    value.setdefault("metadata", {}).update(own)
    return own
