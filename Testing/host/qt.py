"""Slicer's `qt` module over PySide6, held to PythonQt's recorded behaviour by a contract test.

As in PythonQt, Qt's meta-object decides which names are attributes and which are calls.
"""

import enum
import inspect
import sys
from functools import cache

import numpy as np
from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets

custom_widgets = []
_EXACT_TYPES = {"int": int, "QString": str}  # the two bindings convert other values differently
_LEFT_OUT = ("QProcess", "QSettings")  # they differ too much to be imitated
slot_errors = []  # both bindings swallow them, so tests look here


def wrap(value):
    if isinstance(value, QtCore.QObject):
        if "_proxy" not in vars(value):
            proxy = value._proxy = object.__new__(proxy_class(type(value)))
            vars(proxy)["_object"] = value
        return value._proxy
    if isinstance(value, enum.Enum):
        return _Enum(value)
    return tuple(map(wrap, value)) if isinstance(value, list | tuple) else value


def unwrap(value):
    if isinstance(value, np.generic):
        return value.item()
    return value._object if isinstance(value, _Proxy | _Enum) else value


class _Enum(int):
    def __new__(cls, member):
        number = super().__new__(cls, member.value)
        number._object = member
        return number

    def __or__(self, other):
        return _Enum(self._object | other._object)


def _member(found):
    def call(*arguments):
        return wrap(found(*map(unwrap, arguments)))

    return call if callable(found) and not isinstance(found, enum.Enum) else wrap(found)


def _connect(owner, signature, slot):
    alias = getattr(owner, "_signal_aliases", {}).get(signature)  # for signatures with VTK pointers
    if not alias and owner.metaObject().indexOfSignal(signature) < 0:
        raise LookupError(f"{owner.metaObject().className()} has no signal {signature}")
    name, _, types = signature[:-1].partition("(")
    count = len(types.split(",")) if types else 0
    # PythonQt drops extra arguments for plain functions and methods only.
    if (inspect.isfunction(slot) or inspect.ismethod(slot)) and not slot.__code__.co_flags & inspect.CO_VARARGS:
        count = min(count, slot.__code__.co_argcount - inspect.ismethod(slot))

    def relay(*arguments):
        if name == "clicked" and not arguments:
            arguments = (owner.isChecked(),)
        try:
            slot(*map(wrap, arguments[:count]))
        except Exception as error:
            slot_errors.append(error)
            sys.__excepthook__(*sys.exc_info())

    getattr(owner, alias or name).connect(relay)
    return True


class _Signal:
    def __init__(self, owner, name):
        self._owner, self._name = owner, name

    def connect(self, slot):
        meta = self._owner.metaObject()
        signatures = (bytes(meta.method(k).methodSignature().data()).decode() for k in range(meta.methodCount()))
        return _connect(self._owner, next(s for s in signatures if s.startswith(f"{self._name}(")), slot)


class _Statics(type):
    def __getattr__(cls, name):
        return _member(getattr(cls._class, name))


class _Proxy(metaclass=_Statics):
    _class = QtCore.QObject

    def __new__(cls, *arguments, **keywords):
        if keywords:
            raise ValueError("PythonQt's constructors take no keywords")
        return wrap(cls._class(*map(unwrap, arguments)))

    def className(self):
        return self._object.metaObject().className()

    def connect(self, signature, slot):
        return _connect(self._object, signature, slot)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        name = "objectName" if name == "name" else name
        if self._object.metaObject().indexOfProperty(name) >= 0:
            return wrap(self._object.property(name))
        if name == "setText":
            return lambda text: setattr(self, "text", text)
        found = getattr(self._object, name)
        return _Signal(self._object, name) if isinstance(found, QtCore.SignalInstance) else _member(found)

    def __setattr__(self, name, value):
        meta = self._object.metaObject()
        if (index := meta.indexOfProperty(name)) < 0:
            raise AttributeError(f"{meta.className()} has no property {name}")
        value, kinds = unwrap(value), _EXACT_TYPES.get(meta.property(index).typeName(), object)
        if not (isinstance(value, kinds) and meta.property(index).write(self._object, value)):
            raise TypeError(f"{value!r} cannot be written to {name}")


@cache
def proxy_class(real):
    return _Statics(real.__name__, (_Proxy,), {"_class": real})


class _Namespace:
    def __getattr__(self, name):
        return wrap(getattr(QtCore.Qt, name))


Qt = _Namespace()


class QFileDialog:
    """PythonQt returns the path alone. Tests put their answer in `answers`."""

    answers = []  # noqa: RUF012

    @classmethod
    def _ask(cls, method, *arguments):
        if cls.answers:
            return str(cls.answers.pop(0))
        found = getattr(QtWidgets.QFileDialog, method)(*map(unwrap, arguments))
        return found if isinstance(found, str) else found[0]

    @classmethod
    def getOpenFileName(cls, parent, caption, folder, kinds):
        return cls._ask("getOpenFileName", parent, caption, folder, kinds)

    @classmethod
    def getSaveFileName(cls, parent, caption, folder, kinds):
        return cls._ask("getSaveFileName", parent, caption, folder, kinds)

    @classmethod
    def getExistingDirectory(cls, parent, caption):
        return cls._ask("getExistingDirectory", parent, caption)


class _Loader(QtUiTools.QUiLoader):
    def createWidget(self, class_name, parent=None, name=""):
        for custom in custom_widgets:
            if custom.__name__ == class_name:
                widget = custom(parent)
                widget.setObjectName(name)
                return widget
        return super().createWidget(class_name, parent, name)


def QUiLoader():
    return wrap(_Loader())


def __getattr__(name):
    for module in (QtCore, QtGui, QtWidgets):
        if name.startswith("Q") and name not in _LEFT_OUT and (real := getattr(module, name, None)):
            return proxy_class(real) if issubclass(real, QtCore.QObject) else real
    raise AttributeError(name)
