<?xml version="1.0" encoding="utf-8"?>
<!-- The mark of web/static/icon.svg. -->
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="24dp" android:height="24dp"
    android:viewportWidth="32" android:viewportHeight="32">
  <path android:pathData="M5,19v6M12.3,11v14M19.7,6v19M27,14v11"
      android:strokeColor="#fff" android:strokeLineCap="round" android:strokeWidth="4.4" />
</vector>
