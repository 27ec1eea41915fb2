"""Retrain with both papers' settings every quarter: python flows/paper_quarterly.py, from the workspace."""

from pathlib import Path

from phreatic.pipeline.config import Config
from phreatic.pipeline.schedule import serve

if __name__ == "__main__":
    serve(Config.read(Path(__file__).resolve().parents[1] / "configs" / "paper.yaml"))
