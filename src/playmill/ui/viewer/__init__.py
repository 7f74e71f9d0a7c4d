"""The viewer, which shows an agent in a window or a video, and lets a person play. It needs the extra `view`.

A `Playback` plays the episodes. It steps a `Scene`, which holds the env and draws it, with the actions of a
`DecisionMaker`, whose `Decision`s the panel draws. `window.py` and `video.py` each drive a playback, and give it a
`PygameCanvas` to draw on.
"""
