"""Stands in for slicer.i18n. Tests may put translations in `catalogue`."""

catalogue = {}


def tr(text):
    return catalogue.get(text, text)


def translate(context, text):
    return tr(text)
