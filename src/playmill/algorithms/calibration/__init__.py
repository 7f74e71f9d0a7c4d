"""Calibration: a short stretch of play before training fits the action scale, observation scales and critic's bias."""
