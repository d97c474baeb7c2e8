<?xml version="1.0" encoding="utf-8"?>
<!-- scripts/lib/apk.sh adds the versions. -->
<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="dev.palmtune">
  <uses-permission android:name="android.permission.FOREGROUND_SERVICE" />
  <uses-permission android:name="android.permission.FOREGROUND_SERVICE_SPECIAL_USE" />
  <!-- Even a socket on loopback needs it. -->
  <uses-permission android:name="android.permission.INTERNET" />
  <uses-permission android:name="android.permission.POST_NOTIFICATIONS" />
  <uses-permission android:name="android.permission.WAKE_LOCK" />

  <application
      android:name=".Shell"
      android:allowBackup="false"
      android:dataExtractionRules="@xml/no_backups"
      android:extractNativeLibs="true"
      android:icon="@mipmap/icon"
      android:label="@string/name"
      android:networkSecurityConfig="@xml/network"
      android:theme="@style/Console">
    <!-- For a packed build of llama.cpp. -->
    <uses-native-library android:name="libOpenCL.so" android:required="false" />
    <uses-native-library android:name="libcdsprpc.so" android:required="false" />
    <meta-data android:name="android.webkit.WebView.EnableSafeBrowsing" android:value="false" />
    <meta-data android:name="android.webkit.WebView.MetricsOptOut" android:value="true" />

    <activity
        android:name=".ConsoleActivity"
        android:configChanges="orientation|screenSize|smallestScreenSize|screenLayout|keyboard|keyboardHidden"
        android:exported="true"
        android:launchMode="singleTop"
        android:windowSoftInputMode="adjustResize">
      <intent-filter>
        <action android:name="android.intent.action.MAIN" />
        <category android:name="android.intent.category.LAUNCHER" />
      </intent-filter>
    </activity>

    <service
        android:name=".ProgramService"
        android:exported="false"
        android:foregroundServiceType="specialUse">
      <property
          android:name="android.app.PROPERTY_SPECIAL_USE_FGS_SUBTYPE"
          android:value="Runs a language model on the device" />
    </service>

    <provider
        android:name=".Exports"
        android:authorities="dev.palmtune.exports"
        android:exported="false"
        android:grantUriPermissions="true" />
  </application>
</manifest>
