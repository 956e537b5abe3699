"""Skeletons, from motion capture and from pose estimation."""
