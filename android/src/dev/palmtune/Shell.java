package dev.palmtune;

import android.app.Application;

/** What the service and the activity share. Only the main thread uses it. */
public final class Shell extends Application {
    /** Where the program serves. The link holds the key. */
    record Address(String link, String origin, String key) {}

    enum Work { IDLE, BUSY, MEASURING }

    /** The address is null unless the program serves, and the failure unless it cannot. */
    record Status(Address address, Work work, String failure) {
        static final Status STARTING = new Status(null, Work.IDLE, null);
    }

    interface Screen {
        void show(Status status);

        void finish();
    }

    Status status = Status.STARTING;
    Screen screen;
    boolean hasFocus;

    void publish(Status next) {
        status = next;
        if (screen != null)
            screen.show(next);
    }
}
