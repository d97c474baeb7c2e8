<?xml version="1.0" encoding="utf-8"?>
<resources>
  <color name="brand">#0b7560</color>
  <color name="page">#f5f6f4</color>
  <bool name="is_light">true</bool>
  <style name="Base" parent="android:Theme.Material.Light.NoActionBar" />
  <style name="Console" parent="Base">
    <item name="android:colorAccent">@color/brand</item>
    <item name="android:windowBackground">@color/page</item>
    <item name="android:statusBarColor">@color/page</item>
    <item name="android:navigationBarColor">@color/page</item>
    <item name="android:windowLightStatusBar">@bool/is_light</item>
    <item name="android:windowLightNavigationBar">@bool/is_light</item>
  </style>
</resources>
