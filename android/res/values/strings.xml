<?xml version="1.0" encoding="utf-8"?>
<resources>
  <string name="name">palmtune</string>
  <string name="starting">Starting…</string>
  <string name="failed">palmtune keeps stopping. Open the app again to try once more.\n\n%s</string>
  <string name="channel">Running</string>
  <string name="idle">Ready</string>
  <string name="busy">Working</string>
  <string name="measuring">Measuring: keep the app on the screen</string>
  <string name="stop">Stop</string>
  <string name="share">Share</string>
  <string name="save">Save to a file</string>
  <string name="saved">Saved</string>
  <string name="not_saved">Not saved: %s</string>
  <string name="no_app">No app on this phone can do that</string>
</resources>
