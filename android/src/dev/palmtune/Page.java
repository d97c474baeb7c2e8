package dev.palmtune;

import android.app.Activity;
import android.net.Uri;
import android.webkit.JavascriptInterface;
import android.webkit.RenderProcessGoneDetail;
import android.webkit.ValueCallback;
import android.webkit.WebChromeClient;
import android.webkit.WebResourceRequest;
import android.webkit.WebResourceResponse;
import android.webkit.WebSettings;
import android.webkit.WebView;
import android.webkit.WebViewClient;
import java.io.File;
import java.io.IOException;
import java.util.Map;

/** The console, in a WebView that can go nowhere else. */
final class Page extends WebViewClient {
    private static final String CLOSE_SHEET =
        "[...document.querySelectorAll('dialog[open]')].slice(-1).map(d => d.close()).length";

    final WebView view;
    final Shell.Address address;
    private final Activity activity;
    private final Documents documents;

    Page(Activity activity, Documents documents, Shell.Address address) {
        this.activity = activity;
        this.documents = documents;
        this.address = address;
        view = new WebView(activity);
        WebSettings settings = view.getSettings();
        settings.setJavaScriptEnabled(true);
        settings.setDomStorageEnabled(true);
        settings.setAllowFileAccess(false);
        view.setBackgroundColor(activity.getColor(R.color.page));
        view.setWebViewClient(this);
        view.setWebChromeClient(new WebChromeClient() {
            @Override
            public boolean onShowFileChooser(
                WebView from, ValueCallback<Uri[]> callback, FileChooserParams wanted) {
                documents.pick(wanted.getMode() == FileChooserParams.MODE_OPEN_MULTIPLE, callback);
                return true;
            }
        });
        view.addJavascriptInterface(new Bridge(), "palmtuneApp");
        view.loadUrl(address.link());
    }

    /** A browser closes an open sheet at Back, but a WebView leaves that to the app. */
    void goBack() {
        view.evaluateJavascript(CLOSE_SHEET, closed -> {
            if ("1".equals(closed))
                return;
            if (view.canGoBack())
                view.goBack();
            else
                activity.moveTaskToBack(true);
        });
    }

    /** All that the page can ask of the app. */
    public final class Bridge {
        /** A WebView cannot save a blob. Gives the reason for a failure, or an empty text. */
        @JavascriptInterface
        public String share(String route, String name) {
            try {
                File export = Exports.fetch(activity, address, route, name);
                activity.runOnUiThread(() -> {
                    if (!activity.isDestroyed())
                        documents.offer(export);
                });
                return "";
            } catch (IOException failure) {
                return String.valueOf(failure.getMessage());
            }
        }
    }

    private boolean isOurs(Uri link) {
        return link.toString().startsWith(address.origin() + "/");
    }

    /** A link to the web that the user taps opens in the browser. */
    @Override
    public boolean shouldOverrideUrlLoading(WebView from, WebResourceRequest request) {
        Uri link = request.getUrl();
        if (isOurs(link))
            return false;
        if (request.hasGesture()
            && ("https".equals(link.getScheme()) || "http".equals(link.getScheme())))
            documents.browse(link);
        return true;
    }

    @Override
    public WebResourceResponse shouldInterceptRequest(WebView from, WebResourceRequest request) {
        Uri link = request.getUrl();
        return isOurs(link) || "data".equals(link.getScheme())
            ? null
            : new WebResourceResponse("text/plain", "utf-8", 403, "Forbidden", Map.of(), null);
    }

    /** Android takes the renderer when memory is short, and would take the app with it. */
    @Override
    public boolean onRenderProcessGone(WebView from, RenderProcessGoneDetail detail) {
        activity.recreate();
        return true;
    }
}
