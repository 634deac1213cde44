"""Stands in for Slicer's SampleData module."""

import types

import slicer


class SampleDataLogic:
    @staticmethod
    def registerCustomSampleDataSource(category, sampleName, uris, fileNames, customDownloader, thumbnailFileName):
        assert len(uris) == len(fileNames)
        sources = vars(slicer.modules).setdefault("sampleDataSources", {})
        source = {
            "sampleName": sampleName,
            "customDownloader": customDownloader,
            "thumbnailFileName": thumbnailFileName,
        }
        sources.setdefault(category, []).append(types.SimpleNamespace(**source))
