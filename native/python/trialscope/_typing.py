"""Names for annotations that Python 3.10 lacks. Only a type checker needs them to be the real ones."""

from typing import TYPE_CHECKING, Any, TypeVar

__all__ = ["Self", "StartResponse", "WSGIApplication", "WSGIEnvironment"]

if TYPE_CHECKING:
    from _typeshed.wsgi import StartResponse, WSGIApplication, WSGIEnvironment
    from typing_extensions import Self
else:
    Self = TypeVar("Self")
    StartResponse = WSGIApplication = WSGIEnvironment = Any
