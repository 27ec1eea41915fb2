"""Groundwater level forecasts and mine-water source verdicts."""
