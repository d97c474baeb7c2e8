<?xml version="1.0" encoding="utf-8"?>
<!-- A launcher may cut away the outer third. -->
<inset xmlns:android="http://schemas.android.com/apk/res/android"
    android:drawable="@drawable/bars" android:inset="28%" />
