<?xml version="1.0" encoding="utf-8"?>
<resources>
  <color name="page">#101312</color>
  <bool name="is_light">false</bool>
  <style name="Base" parent="android:Theme.Material.NoActionBar" />
</resources>
